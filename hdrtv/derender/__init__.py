"""Probabilistic colour de-rendering (Xiong, Saenko, Zickler and Darrell, 2011). Arrays in, arrays out."""
