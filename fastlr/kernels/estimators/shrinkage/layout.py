"""Where learned shrinkage keeps its numbers. docs/osc.md gives the equations that use them.

The weights of one stage and channel are one matrix with a column for each DCT coefficient.
Their layout is part of the model file format.
"""

from fastlr.kernels.simd.vector import round_up

# A group's five signals, and three linear mixes of them. Curve `mix + signal` is a coefficient.
ESTIMATE, RESIDUAL, REST, ESTIMATE_MEAN, RESIDUAL_MEAN = range(5)
SIGNALS = 5
PILOT_MIX, LINEAR_MIX, GATED_MIX = MIXES = 0, 5, 10

# The other curves.
GRAM_ESTIMATE, GRAM_RESIDUAL, LEAD_CONTEXT, DOUBT = range(15, 19)
CURVES = 19

# A level is a weighted sum of a group's moments: the variance of the estimate and the residual,
# then their squared means. One more level, the last, is the error that holes leave.
MOMENTS, LEVELS = 4, 6

# A group's curves are a sum of tables, each times a condition: 1, each level, and four for holes.
# A stage for stacks has, in place of the last level, the share of the group in other frames.
ELSEWHERE = LEVELS
HOLE_CONDITIONS = 1 + LEVELS
CONDITIONS = HOLE_CONDITIONS + 4

# The rows after the tables.
LEVEL_WEIGHTS = CONDITIONS * CURVES
WINDOW, CONSTANTS = (LEVEL_WEIGHTS + (LEVELS + 1) * MOMENTS + i for i in range(2))
LEAD_SHARE, MOMENTUM = range(2)  # columns of CONSTANTS


def weights_shape(patch: int, depth: int = 1) -> tuple[int, int]:
    return CONSTANTS + 1, round_up(depth * patch * patch)


# Scratch matrices, with a lane for each patch. The first three are the signals that vary by patch.
GRAM_INPUT, LEAD_GRAM, INVERSE, LEAD_ENERGY, CHANGE = range(3, 8)
MATRICES = 8

# Scratch rows, with a column for each coefficient. The first are the group's curves.
MOMENT, MEAN, OFFSET = CURVES, CURVES + MOMENTS, CURVES + MOMENTS + 2
CONDITION, LEVEL = OFFSET + len(MIXES), OFFSET + len(MIXES) + 1
ROWS = LEVEL + 1
COLUMNS = 192  # the most coefficients, whatever the patch size
PRECISION = CONDITIONS  # a column of CONDITION
