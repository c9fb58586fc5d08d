"""Simulates planned trials, and analyses each as its statistician would, without the size formulas.

Each trial is drawn as its sufficient statistics, so the cost does not grow with its size.
"""

TRIALS = 2000
