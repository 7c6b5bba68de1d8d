"""The files of crosses: R/qtl2's and R/qtl's, genetic maps, and the founders' genotypes."""
