"""Names that a page, a shell, a file system or matplotlib could take for something else."""

HOSTILE_TRAIT = "../<img src=x onerror=alert(1)>$\\oops$'"
HOSTILE_GENE = "</script><b>$_$&lt;"
FORMULA = '=HYPERLINK("x", "y")'
