"""Takes a generator through appends and rewinds, for comparison with fresh runs."""

import random

import numpy as np

from support.toy_graphs import VOCABULARY


def tokens(count, seed=0):
    """Ids that every test model has, and none uses for padding."""
    return random.Random(seed).choices(range(3, VOCABULARY), k=count)


def assert_close(actual, expected, tolerance=1e-4):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())


def walk(generator, lengths):
    """Appends or rewinds to each length in turn. Gives each append's sequence and logits."""
    sequence, sequences, logits = [], [], []
    for turn, length in enumerate(lengths):
        if length < len(sequence):
            generator.rewind_to(length)
            sequence = sequence[:length]
            continue
        new = tokens(length - len(sequence), turn)
        generator.append_tokens(np.array(new, np.int32))
        sequence = sequence + new
        sequences.append(sequence)
        logits.append(np.array(generator.get_logits()))
    return sequences, logits
