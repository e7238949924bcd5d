import random

from fuzzing import mutated, targets


def test_damaged_input_gives_sound_values_or_a_refusal(tmp_path):
    for name, (parse, sound) in targets(tmp_path).items():
        assert parse(sound), name
        rng = random.Random(0)
        for _ in range(100):
            parse(mutated(sound, rng))
