"""Every constant that was fitted by simulation. `python -m benchmarks.refit` fits them again.

Read them as attributes of this module, so that a refit's trial values take effect.
"""

# The prior of a locus: `prior`.
CAUSAL_PER_GENOME = 23.0
FEWEST_CAUSAL_PER_LOCUS = 0.125
MOST_CAUSAL_PER_LOCUS = 0.25
SMALLEST_PRIOR_VARIANCE = 40.0

# From variants to genes: `genes.assignment`.
SCALE_IN_REACHES = 2.2
PRIOR_PER_GENE = 0.55
DOUBT_PER_UNTAGGED = 0.3
TAGGING_MARKERS = 600

# Which gene a variant acts on: `genes.neighbours`. `python -m benchmarks.expression_genes` fits
# these on real expression. Reaches are in median spacings of genes. The best fit falls off
# sooner, but its sets then hold the measured gene less than 95% of the time.
ODDS_AT_A_PROMOTER, ODDS_AT_A_TAIL = 10.0, 1.25
PROMOTER_REACH = 0.3
PROMOTER_DECAY = 2.9
# A base upstream of a promoter counts as so many downstream of it.
UPSTREAM_STRETCH = 2.8
# The likelihood there prefers more of both, but then sets miss a second causal gene.
AGREEMENT = 8.0
FOLLOWS_ANOTHER_SIGNAL = 0.25
# It prefers less of this, but then the sets of simulated human traits grow.
MARKER_IS_THE_CAUSE = 0.7
# Markers that tag worse lose recall by these rules, which halve at this reach and this 1 - r^2.
RESOLVING_REACH, RESOLVING_UNTAGGED = 1.5, 0.25

# Colocalisation, in `colocalization`. These are assumptions, and were not fitted. The odds that
# two signals share their variant are coloc's 5e-6 / (1e-4 * 1e-4), over a window of 5,000.
ODDS_OF_SHARING = 0.1
# How often a gene's signal is the trait's, if the gene is the causal one and if it is not.
SHARED_IF_CAUSAL, SHARED_IF_BYSTANDER = 0.5, 0.02
# The prior of a gene that is too far from a signal to be listed by position.
DISTANT_GENE = 0.002

# Where a hidden variant lies: `genes.location`. Neighbours only approximate it, so their evidence
# is tempered, and more so beyond the chi-square at which that error outweighs the noise.
NEIGHBOURHOOD_IN_REACHES = 0.65
SIGNAL_CHI_SQUARE = 13.0
SMALLEST_EFFECT_VARIANCE = 20.0
RIDGE = 0.025
TEMPERING = 0.6
MOST_TRUSTED_CHI_SQUARE = 60.0

# Margins against false loci, in `gwfm.signals`.
# The rest of alpha is held back for the error in the estimate of the tests' independence.
ALPHA_SPENT = 0.9
# The model of the signals already found is never exact, so a further one gets less of alpha.
FURTHER_SHARE = 0.5
# The tests of a trait that is not normal pass together less often than the threshold assumes.
MARGIN_IF_NOT_NORMAL = 0.013
# A discount is itself estimated, and real genotypes are more clustered than any model of them, so
# it is applied half as much again, by up to this factor.
MOST_CAUTION = 0.85
# How many of a locus's widest gaps the shadow of a major signal can cross.
SHADOW_GAPS = 2.3
# Females who pass for males have two copies of a common haplotype, so X's variants mark them, and
# can pick up this share of a difference between the sexes.
LEAK_OF_INFERRED_SEX = 0.02

# Crosses, in `gwfm.haplotypes`. `python -m benchmarks.crosses` measures what they give.
# Shuffling leaves out that relatives share both their founders and their extreme values.
CAUTION_IN_A_SHUFFLE = 1.1
# In log p, what a test pays for fitting h beside the QTL: once, and for each founder but one.
PRICE_OF_A_REFIT, PRICE_OF_AN_EFFECT = 0.5, 0.1
# Factors on the prior of a locus. A QTL that a cross can see explains much of the trait, and few
# have a neighbour as large; but two that blend into one are easily missed.
PRIOR_BESIDE_A_QTL, PRIOR_IN_A_PAIR = 0.25, 3.0
# The map, h and the founders' probabilities are taken as known, so the evidence is tempered.
TEMPERING_IN_A_CROSS = 0.85
# Of QTLs that are not catalogued, the share with two alleles, and of those the share that split the
# founders as a catalogued variant nearby does.
TWO_ALLELES = 0.5
SPLITS_AS_NEARBY = 0.5
# The share of QTLs that a catalogue of the founders' sequence holds, and that an array holds.
IN_A_SEQUENCE, IN_AN_ARRAY = 0.8, 0.5
