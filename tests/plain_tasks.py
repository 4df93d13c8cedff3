"""The generated tasks in plain Python, a sequence at a time, written from their rules."""

import re


def solve_12ax(text):
    digit = letter = ""
    answers = []
    for symbol in text:
        answers.append("R" if symbol in "XY" and digit + letter + symbol in ("1AX", "2BY") else "L")
        if symbol in "12":
            digit = symbol
        elif symbol in "ABXY":
            letter = symbol if symbol in "AB" else ""
    return "".join(answers)


def make_12ax(dice):
    length, text = dice.randint(10, 99), dice.choice(["", "1", "2"])
    while len(text) < length:
        if dice.random() < 0.5:
            text += dice.choice("12")
        if dice.random() < 0.9:
            text += dice.choice(["AX", "BY"])
        while dice.random() < 0.5:
            text += dice.choice("123ABCXYZ")
    return text[:length]


def solve_episodic_copy(text):
    digits, wait, dots = re.fullmatch(r"([0-7]{1,9})(_{1,99})(\.+)", text).groups()
    assert len(dots) == len(digits) + 2
    return "_" * (len(digits) + len(wait) + 1) + digits + "."


def make_episodic_copy(dice):
    size = dice.randint(1, 9)
    return "".join(dice.choices("01234567", k=size)) + "_" * dice.randint(1, 99) + "." * (size + 2)


def solve_xml(text, depth=4):
    answers, stack = "<", []
    assert re.fullmatch(r"_(</?[a-h]{1,9}>)+", text)
    for slash, name in re.findall(r"<(/?)(\w+)>", text):
        if slash:
            assert stack.pop() == name
            answers += f"_{name}><"
        else:
            stack.append(name)
            answers += "_" * (len(name) + 1) + "<"
        assert len(stack) <= depth
    assert not stack
    return answers


def make_xml(dice):
    text, stack = "_", []
    while True:
        if not stack or (len(stack) < 4 and dice.random() < 0.4):
            stack.append("".join(dice.choices("abcdefgh", k=dice.randint(1, 9))))
            text += f"<{stack[-1]}>"
        else:
            text += f"</{stack.pop()}>"
            if not stack and dice.random() < 0.8:
                return text


def solve_assignment(text):
    form = r"((?:S\([a-h]{2,4},[a-h]\),){1,4})Q\((\w+)\)(\w)\."
    stores, key, value = re.fullmatch(form, text).groups()
    stored = dict(re.findall(r"(\w+),(\w)\)", stores))
    assert (len(stored), stored[key]) == (stores.count("S"), value)
    return "_" * (len(text) - 3) + value + "._"


def make_assignment(dice):
    stored, count = {}, dice.randint(1, 4)
    while len(stored) < count:
        stored["".join(dice.choices("abcdefgh", k=dice.randint(2, 4)))] = dice.choice("abcdefgh")
    key = dice.choice(list(stored))
    return "".join(f"S({k},{v})," for k, v in stored.items()) + f"Q({key}){stored[key]}."


# Each task's input alphabet, output alphabet, maker and solver.
SPELT = {
    "12ax": ("123ABCXYZ", "LR", make_12ax, solve_12ax),
    "episodic-copy": ("_.01234567", "_.01234567", make_episodic_copy, solve_episodic_copy),
    "xml": ("_<>/abcdefgh", "_<>/abcdefgh", make_xml, solve_xml),
    "variable-assignment": (
        "_,.SQ()abcdefgh",
        "_,.SQ()abcdefgh",
        make_assignment,
        solve_assignment,
    ),
}
