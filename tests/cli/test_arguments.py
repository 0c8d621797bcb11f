import pytest

import polybayes as pb
from polybayes.cli.arguments import parse
from polybayes.cli.console import Console
from polybayes.cli.values import chains, keyed, listed


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("--missing -9", ["-9"]),
        ("--missing=-9", ["-9"]),
        ("--missing -9,-8", ["-9", "-8"]),
        ("--missing -9, -8 99", ["-9", "-8", "99"]),
        ("--missing -9 --missing -0.5", ["-9", "-0.5"]),
        ("--missing a=-9,8 b=7 -6", {"a": ["-9", "8"], "b": ["7", "-6"]}),
        ("--missing a=9,b=7", {"a": ["9"], "b": ["7"]}),
        ("--missing <=1,>=5", ["<=1", ">=5"]),
        ("", None),
    ],
)
def test_lists_as_people_type_them(typed, expected):
    args, _ = parse(f"monotonicity a.csv {typed} --out o".split())
    assert keyed("--missing", args.missing) == expected


def test_a_quoted_name_keeps_its_comma_and_mixed_lists_are_refused():
    assert listed(['"sad, low",calm', "at ease"]) == ["sad, low", "calm", "at ease"]
    with pytest.raises(pb.InputError, match="not both"):
        keyed("--missing", ["9", "a=8"])


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("a b c", ["abc"]),
        ("a,b,c", ["abc"]),
        ("a, b, c", ["abc"]),
        ("a,b c,d", ["ab", "cd"]),
        ("a>b>c,a->d", ["abc", "ad"]),
    ],
)
def test_chains(typed, expected):
    assert ["".join(chain) for chain in chains([typed.split()])] == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("add it to `missing`", "add it to --missing"),
        ("keep `min_group`, or use `method='exact'`.", "keep --min-group, or use --method exact."),
        ("give `missing=[-9, 99]` if", "give --missing -9,99 if"),
        ("with `count='n obs'` if", 'with --count "n obs" if'),
        ("With `min_group=0`, sparse", "With --min-group 0, sparse"),
        ("raise `max_iterations`, or", "raise --max-iterations, or"),
        ("draws must rise, as seed=1 says", "draws must rise, as seed=1 says"),
        ("`scales` lists it", "--scale lists it"),
        (
            "Item 'don't `missing` seed=1' needs `reverse`",
            "Item 'don't `missing` seed=1' needs --reverse",
        ),
        ("the item's `missing` isn't `prior`", "the item's --missing isn't `prior`"),
    ],
)
def test_arguments_read_as_options(message, expected):
    assert Console(parse(["monotonicity", "a", "--out", "o"])[1]).reword(message) == expected


def test_text_is_printed_as_it_is_but_cannot_steer_the_terminal(capsys):
    Console([]).say("[bold]a[/b] :smile: \x1b[2J")
    assert capsys.readouterr().out == "[bold]a[/b] :smile:  [2J\n"


def test_usage(run):
    assert "polybayes demo" in run("").out
    for command in ("demo", "gpdm", "polim", "monotonicity", "score", "report"):
        assert "--overwrite" in run(f"{command} --help").out
    done = run("monotonicity --missing 9 a.csv --out o")
    assert done.status == 2
    assert "files go first" in done.err
