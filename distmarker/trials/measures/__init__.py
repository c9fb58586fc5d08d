"""Each design's effect, written as a function of sums over subjects.

A resample then changes only the weights in those sums, so that the bootstrap, its out-of-bag samples
and the jackknife of every subgroup are each one matrix product. Where the effect comes from a fitted
model, a subject's term is the estimate plus n times its influence. Decline is positive throughout.
"""
