"""Tables 1 and 2 of Gratton and Challinor."""

import numpy as np

NAMES = ("Ωb h²", "Ωc h²", "100 θMC", "τ", "ln(10¹⁰ As)", "ns")

FULL_BEST = np.array([0.02221, 0.12013, 1.04070, 0.07255, 3.07673, 0.96030])
FULL_MEAN = np.array([0.02222, 0.12011, 1.04071, 0.07265, 3.07689, 0.96040])
FULL_ERROR = np.array([0.00012, 0.00083, 0.00025, 0.00183, 0.00399, 0.00335])
PARTIAL_BEST = np.array([0.02219, 0.11844, 1.03886, 0.07337, 3.07529, 0.96384])
PARTIAL_MEAN = np.array([0.02224, 0.11804, 1.03895, 0.07365, 3.07498, 0.96522])
PARTIAL_ERROR = np.array([0.00032, 0.00267, 0.00118, 0.00254, 0.00522, 0.00937])

SHIFT_WIDTH = np.array([0.00030, 0.00254, 0.00115, 0.00175, 0.00337, 0.00875])
BEST_PULL = np.array([-0.10, -0.67, -1.59, 0.47, -0.43, 0.40])
MEAN_PULL = np.array([-0.06, -0.82, -1.53, 0.57, -0.56, 0.55])
TOLERANCE = 0.05  # of its minimiser, in standard deviations
