"""What a computation took from outside, so that its result is reused only while all of that is unchanged.

`state` describes an input as it is now, and `recorder` notes the inputs that running code touches. Both load
nothing heavy, since a sweep's kernel imports them before its notebook starts.
"""
