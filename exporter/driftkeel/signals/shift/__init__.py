"""Are the last hours unlike the baseline, and unlike the same hours on earlier days?"""
