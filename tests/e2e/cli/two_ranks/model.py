"""A model of one weight, which should come to be 1."""


def gradient(weight, rank):
    return weight - (0.5, 1.5)[rank]
