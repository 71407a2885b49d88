"""What made-up lines say. Besides themselves, characters stand for these:

~   a stroke that closes an amount        @   a scribble
#   a sign, such as $ or =                ?   a doodle
&   a character of another script         %   a digit on its side or upside down
"""

from weights.letters import AS_DIGITS

NOT_NUMBERS = "@?&%"
_LETTERS = "eeeeeeeeeetttttttaaaaaaaooooooooiiiiiinnnnnsssssshhhhrrrrrdddlllllcccuuummmwwffgggyyppbbbvkjxqz"
_NEARLY_DIGITS = "oooooolllliiiisssggbbbzdtenkay"  # words such as "look" and "Bob" are the hard ones


def text(rng):
    if rng.random() < 0.13:
        kind = any_of("@@@@@&&&&&&?%", rng)
        return any_of(["", " "], rng).join(kind * any_of([1, 1, 1, 1, 2, 3], rng))
    count = rng.choice([1, 2, 3, 4], p=[0.6, 0.24, 0.1, 0.06])
    words = rng.choice([0, 0.45, 1], p=[0.73, 0.11, 0.16])
    return " ".join(word(rng) if rng.random() < words else _number(rng, count) for _ in range(count))


def word(rng):
    pool = _LETTERS if rng.random() < 0.55 else _NEARLY_DIGITS
    letters = "".join(any_of(pool, rng) for _ in range(any_of([1, 2, 2, 3, 3, 4, 4, 5, 6, 8], rng)))
    letters = any_of([letters, letters, letters.capitalize(), letters.upper()], rng)
    return (
        word(rng) if set(letters) <= set(AS_DIGITS) else letters + any_of(":.,", rng) * (rng.random() < 0.12)
    )


def _number(rng, among):
    kind = rng.random()
    if kind < 0.04:
        return any_of("//-.", rng).join(
            f"{rng.integers(1, top):02}" for top in (32, 13, any_of([100, 2040], rng))
        )
    if kind < 0.05:
        return f"{rng.integers(24)}:{rng.integers(60):02}"
    number = digits(rng, any_of([1, 1, 2, 3, 4, 4, 5, 5, 6, 7, 8] if among == 1 else [1, 2, 3, 4], rng))
    if kind < 0.3 and len(number) > 3:
        number = f"{int(number):,}".replace(",", any_of("...,", rng))
    elif kind < 0.5:
        number = number[:4] + any_of("..,", rng) + digits(rng, rng.integers(1, 4))
    elif kind < 0.55:
        number = number[:4] + any_of("-#", rng) + digits(rng, rng.integers(1, 5))
    before = any_of("---#", rng) if rng.random() < 0.17 else ""
    after = any_of([".", ".", ".", ",", ".-", ".~", "~", "#", ".#", ",-", "~.", ".."], rng)
    return before + number + after * (rng.random() < 0.3)


def digits(rng, count):
    values = rng.integers(10, size=count)
    for place in range(1, count):
        if rng.random() < 0.08:
            values[place] = values[place - 1]
    if count > 1 and rng.random() < 0.15:
        values[-rng.integers(1, min(count, 5)) :] = 0
    return "".join(map(str, values))


def any_of(options, rng):
    return options[rng.integers(len(options))]
