"""Makes configuration files and expressions from a seed. About half of them are valid."""

from random import Random

NAMES = ("ONE", "Two", "list_3", "BLOCK", "FLAG", "SCHEDD.ONE", "a/b", "9x")
_PREAMBLE = "FLAG = true\nONE = 1\nTwo = two\nNOTHING =\n"
_VALUES = (
    "", "1", "0", "no", "a b,c", '"x # y"', "a = b", "x : y", "$(NOTHING)", "$(NOTHING:a b)",
    "$(NOTHING:-1)", "$(A B)", "$$(Memory)", "cost $5", "a \\\n  b", "a \\\n# c \\\n b",
    "a \\\n# gone", "a\\\\\n\nb", "a \\\n", "é", "x\u00a0", "[", "@end",
)  # fmt: skip
_OPERATORS = ("=", " = ", " = ", " = ", "\t=\t", " : ", " += ", " +&&= ", " +,= ", " word = ")
_CONDITIONS = (
    "true", "False", "yes", "f", "0", "-1", "2.5", "1e3", "$(FLAG)", "! $(FLAG)", "!$(NOTHING)",
    "defined ONE", "! defined NOTHING", "defined $(NOTHING)", "defined", "defined 7",
    "version >= 8.2.3", "version < 9.0", "version > 25.14", "version == 23.9", "version != 23.9.6",
    "version >=24.0", "version <= v25.14.1", "version = 25.14", "defined use ROLE",
    "defined use ROLE:Execute", "defined use FEATURE:Librarian", "defined use POLICY:None",
)  # fmt: skip
_BAD_CONDITIONS = (
    "", "ONE", "$(Two)", "(true)", "!!true", "$(ONE) > 0", "$(ONE) == 1", "true && true", "1 + 1",
    "true # why", "defined ONE && defined Two", "defined ONE Two", "defined(ONE)", "version",
    "version > 8", "version>=8.2", "version >= 5.1", "version >= 8.2 && true", '"a"', "+1",
    "defined use ROLE : Execute", "defined use SECURITY:Recommended_v9_0", "defined a-b",
)  # fmt: skip
_LINES = (
    "", "# comment", "  # comment \\", "[section]", "use ROLE : Execute", "@use role:submit,",
    "use ROLE : Submit Execute", "use FEATURE : PartitionableSlot(1, 100%)", "use ROLE :",
    "use POLICY : Preempt_If(ONE), Always_Run_Jobs", "use SECURITY : Recommended", "use = ROLE",
    "use FEATURE : Librarian", "warning : take care", "include ifexist : /no/such/file",
    "Memory >= 5", "TARGET.Owner == 1", "#opt:strict", "#opt:oldcomment", "#opt:newcomment",
    "BLOCK @=end\n  a\n# b\n c \\\n d\n@end", "BLOCK @= x y\n@x\n@x y", "BLOCK @=\nif\n@",
    "X_$(Two) = 1", "RunBenchmarks : 0", "12/25/26 11:32:21 Started",
)  # fmt: skip
_BAD_LINES = (
    "word", "two words", "[a section]", "= 1", "a-b = 1", "+Attr = 1", "ONE+= 1", "ONE@=end",
    "ONE + 1", "ONE @ 1", "ONE +-= 1", "\u00a0ONE = 1", "ONE\u00a0= 1", "|| a == 1", "é = 1",
    "BLOCK @=end\n a\n @ end", "use ROLE : Worker", "use ROLES : Submit", "use : Submit",
    "use ROLE Submit", "use ROLE : Submit # why", "use ROLE : $(Two)", "use ROLE : ,",
    "use FEATURE : VMware", "include maybe : /dev/null", "include IfExist : /dev/null",
    "error : stop", "else", "endif", "elif true", "if true", "if(true)", ":ONE = 1", "; comment",
    "// comment", "else if true", "endif#",
)  # fmt: skip


def configuration(seed: int) -> bytes:
    random = Random(seed)
    text = _PREAMBLE + "\n".join(_lines(random, 0)) + random.choice(["\n"] * 5 + [""])
    if random.random() < 0.1:
        text = text.replace("\n", "\r\n")
    return text.encode("utf-8-sig" if random.random() < 0.02 else "utf-8")


def _lines(random: Random, depth: int) -> list[str]:
    lines = []
    for _ in range(random.randint(1, 5 - depth)):
        draw = random.random()
        if draw < 0.07:
            lines.append(random.choice(_BAD_LINES))
        elif draw < 0.3 and depth < 3:
            lines += _branches(random, depth + 1)
        elif draw < 0.55:
            lines.append(random.choice(_LINES))
        else:
            name = random.choice(NAMES)
            value = random.choice([*_VALUES, f"$({name}:first) more"])
            lines.append(name + random.choice(_OPERATORS) + value)
    return [random.choice(["", "", "", "  ", "\t"]) + line for line in lines]


def _branches(random: Random, depth: int) -> list[str]:
    def condition() -> str:
        return random.choice(_BAD_CONDITIONS if random.random() < 0.12 else _CONDITIONS)

    lines = [f"{random.choice(['if', 'IF', ':if'])} {condition()}", *_lines(random, depth)]
    for _ in range(random.choice([0, 0, 1, 2])):
        lines += [f"elif {condition()}", *_lines(random, depth)]
    if random.random() < 0.5:
        lines += [random.choice(["else", "Else", ":else", "else # or"]), *_lines(random, depth)]
    return [*lines, random.choice(["endif", "ENDIF", ":endif", "endif # done"])]


_OPERANDS = (
    "Cpus", "TARGET.Owner", "-1", "2.5e+3", '"a # (b"', '"say \\"hi\\""', "true", "{1, 2}", "{}",
    "[a = 1; b = 2].a", 'regexp("^a\\.b", Owner)', "time()", "!Busy", "Names[0]", "'a (b'",
)  # fmt: skip
_JOINTS = (
    " && ",
    " || ",
    " == ",
    "=?=",
    " =!= ",
    " >= ",
    " + ",
    "*",
    " ?: ",
    " is ",
    " /* ( */ - ",
)
_SLIPS = ("(", ")", '"', "#", " = ", "&&", ";", ",", "\\", "\u201c", "]", " AND ")


def expression(seed: int) -> str:
    random = Random(seed)
    parts = [random.choice(_OPERANDS)]
    for _ in range(random.randint(0, 4)):
        parts += [random.choice(_JOINTS), random.choice(_OPERANDS)]
        if random.random() < 0.3:
            parts = ["(", *parts, ")"]
    if random.random() < 0.5:
        parts.insert(random.randint(0, len(parts)), random.choice(_SLIPS))
    return "".join(parts)
