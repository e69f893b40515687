"""Probabilistic colour de-rendering (Xiong, Saenko, Zickler and Darrell, 2011): camera JPEGs to scene colour."""
