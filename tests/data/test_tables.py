import bz2
import csv
import gzip
import io
import lzma
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ibverify import InputError, NotSeparableError, load_dataset, margin
from ibverify.data.readers import limits

X = [[1.5, -2000.25], [0.5, 3.0], [2.5, 1.0], [-1.0, 0.001], [4.0, 7.0]]
Y = [-1, 1, -1, 1, 1]
BODY = "1.5,-2000.25,cat\n0.5,3,dog\n2.5,1,cat\n-1,0.001,dog\n4,7,dog\n"
CLEAN = "a,b,kind\n" + BODY
DIGITS = BODY.replace("cat", "0").replace("dog", "1")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
INPUTS = Path(__file__).parents[3] / "shared" / "inputs"


def each(text, pattern):
    return "".join(pattern.format(line, n=n, m=n + 1) + "\n" for n, line in enumerate(text.splitlines()))


def label_first(text):
    return "".join("{2},{0}\n".format(*line.rpartition(",")) for line in text.splitlines())


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "DATA.CSV"

    def read(content, **flags):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_dataset(path, **flags)

    return read


SAME = {
    "clean": (CLEAN, "Row 1 is the header"),
    "no header": (BODY, "'cat' as -1, 'dog' as +1. The labels are in column 3"),
    "BOM": ("\ufeff" + BODY, "5 signals of size 2, taken as they are"),
    "CRLF": (CLEAN.replace("\n", "\r\n"), ""),
    "CR": (CLEAN.replace("\n", "\r"), ""),
    "CRCRLF": (CLEAN.replace("\n", "\r\r\n"), ""),
    "UTF-16 with tabs": (CLEAN.replace(",", "\t").encode("utf-16"), ""),
    "UTF-16 without a BOM": (BODY.encode("utf-16-be"), "'dog' as +1"),
    "Windows-1252": (CLEAN.replace("dog", "été").encode("cp1252"), "'été' as +1"),
    "accents composed or not": (CLEAN.replace("dog", "e\u0301", 1).replace("dog", "é"), ""),
    "gzip": (gzip.compress(CLEAN.encode("utf-16")), ""),
    "decimal commas": (GERMAN, "decimal mark is a comma"),
    "thousands": (GERMAN.replace("2000", "2.000"), ""),
    "quoted decimal commas": (each(GERMAN.replace(";", '","'), '"{}"'), ""),
    "quoted thousands": (CLEAN.replace("-2000.25", '"-2,000.25"'), ""),
    "spaces": (each(CLEAN.replace(",", "   "), " {} "), ""),
    "tabs, and labels with numbers": (BODY.replace(",", "\t").replace("cat", "a 1").replace("dog", "b 2"), "'a 1'"),
    "spaces after commas": (CLEAN.replace(",", ", "), ""),
    "minus signs": (CLEAN.replace("-", "−"), ""),
    "title": ("Pets, 2024\n\n" + CLEAN, "Skipped 1 row of text"),
    "title without a header": ("Pets,,\n" + BODY, "from 'Pets'"),
    "export details": ("sep=,\nRows,5,\n" + CLEAN, "Row 3 is the header"),
    "units": ("a,b,label\ncm,kg,\n" + BODY, "Row 1 is the header"),
    "blank rows": (CLEAN.replace("cat\n", "cat\n\n , ,\n") + ",,\n", ""),
    "comments": (CLEAN.replace("cat\n", "cat\n# run 2\n"), "Skipped 2 comments"),
    "numpy's header": ("# a b y\n" + DIGITS.replace(",", " "), "column 3 ('y')"),
    "trailing separators": (each(CLEAN, "{},"), ""),
    "leading separators": (each(CLEAN, ",{}"), ""),
    "pandas index": (",a,b,kind\n" + each(BODY, "{n},{}"), "Left out as an index: column 1"),
    "pandas index twice": (",Unnamed: 0,a,b,kind\n" + each(BODY, "{n},{m}0,{}"), "column 1, column 2"),
    "pandas index without a header": (each(DIGITS, "{n},{}"), "as an index"),
    "pandas numbers and index": (",0,1,2\n" + each(DIGITS, "{n},{}"), "Row 1 is the header"),
    "pandas numbers and a label": ("0,1,label\n" + BODY, "Row 1 is the header"),
    "R's row names": ('"a","b","kind"\n' + each(BODY, '"{m}",{}'), "as an index"),
    "identifiers": ("id,a,b,kind\n" + each(DIGITS, "p{n},{}"), "as an index"),
    "a header that is a class": ("a,b,dog\n" + BODY, ""),
    "0 and 1": (DIGITS, "0 as -1, 1 as +1"),
    "signs": (BODY.replace("cat", "-1").replace("dog", "+1", 1).replace("dog", "1.0"), "-1 as -1, 1 as +1"),
    "numbers in their own order": (BODY.replace("cat", "9").replace("dog", "10"), "9 as -1"),
    "truth values": (BODY.replace("cat", "False").replace("dog", "True"), ""),
    "a number and a word": (BODY.replace("dog", "other").replace("cat", "0"), ""),
    "bzip2": (bz2.compress(CLEAN.encode()), ""),
    "xz": (lzma.compress(CLEAN.encode()), ""),
    "a BOM and a Latin-1 byte": (b"\xef\xbb\xbflabel,a,b\n#\xe9\n" + label_first(BODY).encode(), "read as cp1252"),
    "a BOM before quotes": ("\ufeff" + each(BODY.replace(",", '","'), '"{}"'), ""),
    "UTF-16 without a BOM, from Windows": (
        CLEAN.replace("dog", "été").replace("\n", "\r\n").encode("utf-16-le"),
        "été",
    ),
    "UTF-8 that is no prose": ("°C,µm²,€\n" + BODY.replace("dog", "犬"), "'犬' as +1"),
    "one accent, far down": ((CLEAN + "# a\n" * 300_000 + "# é").encode("cp1252"), "read as cp1252"),
    "full-width forms": (CLEAN.replace("1.5", "１．５").replace("cat", "ｃａｔ", 1), ""),
    "a no-break space in a label": (CLEAN.replace("dog", "d g", 1).replace("dog", "d\xa0g"), "'d g' as +1"),
    "labels in two cases": (CLEAN.replace("cat", "CAT", 1).replace("dog", "Dog", 2), "Read the label 'CAT' as 'cat'"),
    "letters in two cases": (BODY.replace("cat", "B").replace("dog", "M", 2).replace("dog", "m"), "'m' as 'M'"),
    "case alone tells the classes": (BODY.replace("cat", "AA").replace("dog", "aa"), "'AA' as -1"),
    "remarks": ("a,b,kind,Remarks\n" + each(BODY, "{},checked"), "Left out as remarks: column 4 ('Remarks')"),
    "remarks beside numbers": ("a,b,kind,lab notes\n" + each(DIGITS, "{},ok"), "as remarks"),
    "free text beside named labels": ("who,a,b,label\n" + each(BODY, "seen by no. {n},{}"), "as remarks: column 1"),
    "a remark now and then": (each(BODY, "{},").replace("3,dog,", "3,dog,again"), "as remarks: column 4"),
    "an empty last column": ("a,b,kind,c\n" + each(BODY, "{},"), "Left out as empty: column 4 ('c')"),
    "a column of NA": ("a,b,kind,c\n" + each(DIGITS, "{},NA"), "as empty"),
    "units that are all dashes": ("a,b,kind\n-,-,\n" + BODY, "Skipped 1 row"),
    "R's row names as words": ("a,b,kind\n" + each(BODY, "Fiat {n}x,{}"), "as an index"),
    "identifiers in camel case": ("PetId,a,b,kind\n" + each(DIGITS, "{m}7,{}"), "as an index: column 1"),
    "label first": (label_first(DIGITS), "column 1 of 3"),
}


@pytest.mark.parametrize(("content", "said"), SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, content, said):
    data = read(content)
    assert (data.x.tolist(), data.y.tolist()) == (X, Y)
    assert said in data.description


REFUSED = [
    (CLEAN.replace("2.5", "NaN"), r"row 4, column 1 \('a'\) holds 'NaN'.* 1 sample\b"),
    (BODY.replace("1.5", "?").replace("7", ""), r"row 1, column 1 holds '\?'.* 2 samples"),
    (BODY.replace("1.5,-2000.25", "#N/A,#N/A"), "row 1, column 1 holds '#N/A'"),
    (CLEAN.replace("2.5", "1e999"), "row 4, .*'1e999'"),
    (CLEAN.replace("1,cat", "1,"), "row 4 has no label"),
    (CLEAN.replace("2.5", "2_5"), "row 4, .*'2_5', which is not a number"),
    (BODY.replace("1.5", "about 1.5"), "row 1, column 1 .*not a number"),
    (BODY.replace("1.5,", ""), "ragged: row 1 has 2 columns"),
    ("\n" + CLEAN.replace("0.5", "0,5"), "ragged: row 4 has 4 columns, where other rows have 3"),
    (CLEAN + "Source: a survey\n", "ragged: row 7"),
    ("a,kind\n1,5,cat\n2,5,dog\n", "row 1 has 2 names, but row 2 has 3 columns"),
    (CLEAN.replace("3,dog", '3,"dog'), "row 3: a quotation mark"),
    (GERMAN.replace("2,5", "2.5"), "row 4, .*decimal mark is a comma"),
    (CLEAN.replace("dog", "cat"), r"only one class.*row 2 to row 6"),
    (DIGITS.replace(",0\n", ",1\n"), "only one class"),
    (CLEAN.replace("3,dog", "3,dgo"), r"3 classes: .*'dgo' \(1, first at row 3\).*--classes"),
    ("1.5,2.5\n3.5,4.5\n", "--label-column"),
    ("a,b,kind\n", "no rows of numbers"),
    ("", "is empty"),
    ("a,label\n5,0\n(1350.75),1\n(2),0\n(3),1\n", r"row 3, column 1 .*'\(1350.75\)'.*without brackets"),
    ("v,a,k\n5,1,0\n2 kg,2.5,1\n2 kg,3,0\n7 kg,3,1\n", "row 3, column 1 .*'2 kg'.*a unit"),
    ("v,price,label\n5,$1.5,0\n2,$2.5,1\n", r"row 2, column 2 .*'\$1.5'"),
    ("a,b,kind\nm,1,\n" + BODY, "row 2, .*holds units"),
    (bz2.compress(CLEAN.encode())[:-12], "damaged bzip2"),
    (lzma.compress(CLEAN.encode())[:20] + bytes(40), "damaged xz"),
    (gzip.compress(CLEAN.encode())[:-12], "damaged gzip"),
    (BODY.encode("utf-16")[:-1], "row 1, column 1 holds 'ÿþ1.5', which is not a number"),
    ("% Pets\r\n@RELATION pets\r\n@attribute a numeric\r\n@data\r\n" + BODY, r"ARFF format.*\.txt or \.tsv"),
    ("#Pets\n\n@problemName Pets\n@data\n1.5,2:1\n3,4:2\n".encode("utf-16"), r"\.ts format.*\.txt or \.tsv"),
    (bytes(range(256)) * 4, "neither text"),
    (b"\x80\x04K\x01.", "pickle"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_fault_is_named_with_its_place(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "flag", "settled", "x"),
    [
        (
            "0,5,1\n1,6,0\n1,7,0\n",
            "--label-column first or --label-column last",
            {"label_column": -1},
            [[0, 5], [1, 6], [1, 7]],
        ),
        ("0,5,1\n1,6,2\n1,7,3\n", "--label-column", {"label_column": "0"}, [[5, 1], [6, 2], [7, 3]]),
        ("0,1,2\n3,4,0\n5,6,1\n", "--header or --no-header", {"header": True, "label_column": 2}, [[3, 4], [5, 6]]),
        ("0,1,2\n3,4,4\n5,6,2\n", "--header or --no-header", {"header": False}, [[0, 1], [3, 4], [5, 6]]),
        ("m,2.5,0\nf,3,0\nm,4,1\n", "column 1 or column 3", {"ignore_columns": [0]}, [[2.5], [3], [4]]),
        ("m,2.5,0\nf,3,0\nm,4,1\n", "--label-column first", {"label_column": "first"}, [[2.5, 0], [3, 0], [4, 1]]),
        ("1.234;a\n56;b\n", "--decimal", {"decimal": "comma"}, [[1234], [56]]),
        ("1,234\ta\n56\tb\n", "--decimal", {"decimal": "comma"}, [[1.234], [56]]),
        ("1,7,a\n2,8,b\n3,7,a\n", "--ignore-columns first", {"ignore_columns": "first"}, [[7], [8], [7]]),
        ("1,7,a\n2,8,b\n3,7,a\n", "--ignore-columns none", {"ignore_columns": "none"}, [[1, 7], [2, 8], [3, 7]]),
        ("v,sex,label\n" + "1,m,0\n2,f,1\n" * 2, "--ignore-columns sex", {"ignore_columns": ["SEX"]}, [[1], [2]] * 2),
        ("0,1,0\n" + DIGITS, "--header or --no-header", {"header": True}, X),
        ("0,1,0\n" + DIGITS, "--header or --no-header", {"header": False}, [[0, 1], *X]),
        ("0,0,1\n" + label_first(DIGITS), "--header or --no-header", {"header": True}, X),
        (
            "400,410,420,0\n" + each(DIGITS, "0.5,{}"),
            "--header or --no-header",
            {"header": True},
            [[0.5, *row] for row in X],
        ),
        ("a,b,kind\n" + each(DIGITS, "{m}3,{}"), "as R writes them, give --header", {"header": True}, X),
        ("a,b,kind\n" + each(DIGITS, "{m}.1,{}"), "as R writes them, give --header", {"header": True}, X),
        ("n,a,b,kind\n" + each(BODY, "89{n},{}"), "--ignore-columns n", {"ignore_columns": "n"}, X),
        ("Pets, sorted\n1,2,a\n3,4,b\n", "--no-header", {"header": False}, [[1, 2], [3, 4]]),
        ("1,2,a\n?,3,a\n3,4,b\n", "--drop-missing", {"drop_missing": True}, [[1, 2], [3, 4]]),
        ("1,2,a\n?,3,c\n3,4,b\n", "row 2", {"classes": "a,b"}, [[1, 2], [3, 4]]),
    ],
)
def test_the_flag_that_a_message_names_settles_it(read, content, flag, settled, x):
    with pytest.raises(InputError, match=flag):
        read(content)
    assert read(content, **settled).x.tolist() == x


def test_what_follows_the_first_rows_is_checked_too(read):
    start = "7;a\n8;b\n" * 150
    assert read(start + "0,5;a\n").x[-1, 0] == 0.5
    with pytest.raises(InputError, match="--decimal"):
        read(start + "1.500;a\n")
    with pytest.raises(InputError, match="row 301 has 3 columns"):
        read(start + "1;a;2\n")


def test_first_means_the_first_column_after_an_index(read):
    assert read(",k,a,b\n" + each(label_first(DIGITS), "{n},{}"), label_column="first").x.tolist() == X


def test_true_and_false_are_features_beside_named_labels(read):
    assert read("wet,label,v\nTrue,0,2.5\nFalse,1,3\n").x.tolist() == [[1, 2.5], [0, 3]]


def test_a_class_is_not_left_out_for_its_case(read):
    data = read(CLEAN.replace("3,dog", "3,Dog") + "1,1,emu\n", classes="CAT,dog")
    assert (data.x.tolist(), data.y.tolist()) == (X, Y)
    assert len(read("7,ab\n2,AB\n3,Ab\n", classes="ab,AB").y) == len(read("7,a\n2,A\n3,b\n4,c\n", classes="a,b").y) == 2


@pytest.mark.parametrize(
    ("names", "cat", "dog", "first"),
    [
        ("cat,dog", "1,0", "0,1", False),
        ("cat,dog", "1,0", "0,1", True),
        ("cat,dog", "True,False", "False,True", False),
        ("emu,cat,dog", "0,1,0", "0,0,1", False),
    ],
)
def test_one_hot_labels_never_become_features_unasked(read, names, cat, dog, first):
    rows = label_first(CLEAN) if first else CLEAN
    text = rows.replace("cat", cat).replace("dog", dog).replace("kind", names)
    text = text.replace("1,0,1,0\n", "1,1,0,0\n") if "emu" in names else text
    others = names.removesuffix(",dog")
    for flags in ({}, {"label_column": "dog"}):
        with pytest.raises(InputError, match=f"one-hot.*--label-column dog with --ignore-columns {others},"):
            read(text, **flags)
    data = read(text, label_column="dog", ignore_columns=others)
    assert (data.x.tolist(), data.y.tolist()) == (X, Y)
    assert read(text, label_column="dog", ignore_columns="none").x.shape == (5, 2 + names.count(","))


@pytest.mark.parametrize(
    ("pattern", "female", "male"),
    [("{0},{2},{1},{3}", "0", "1"), ("{0},{2},{1},{3}", "f", "m"), ("{0},{2},{3},{1}", "false", "true")],
)
def test_labels_in_the_middle_are_not_passed_over(read, pattern, female, male):
    rows = zip(("a,b,won\n" + DIGITS).splitlines(), ("sex", male, male, female, male, female), strict=True)
    text = "".join(pattern.format(*row.split(","), sex) + "\n" for row, sex in rows)
    with pytest.raises(InputError, match="--label-column won or --label-column sex"):
        read(text)
    assert read(text, label_column="won", ignore_columns="sex").y.tolist() == Y


@pytest.mark.parametrize(
    ("names", "labels"),
    [("a,male,Outcome\n", "01"), ("a,male,pet type\n", "cd"), ("", "cd")],
    ids=["0/1", "text", "bare"],
)
def test_a_feature_of_two_values_is_no_rival_to_evident_labels(read, names, labels):
    data = read(names + "".join(f"{n}.5,{n // 3},{labels[n % 2]}\n" for n in range(6)))
    assert data.y.tolist() == [-1, 1] * 3


def test_inseparable_data_says_which_column_gave_the_labels(read):
    with pytest.raises(NotSeparableError, match=r"read as 3 signals of size 1.*labels are in column 2 \('male'\)"):
        margin(read("age,male\n1.5,0\n2.5,1\n3.5,0\n"))


def test_a_header_of_the_wrong_length_never_gives_way_to_a_sample(read):
    for names in ("a,b\n", "a,b,c,kind\n"):
        with pytest.raises(InputError, match="Correct the header"):
            read(names + DIGITS * 2, header=True)


def test_a_column_that_starts_empty_is_read_as_numbers(read):
    data = read("a,b,label\n" + "1,,0\n" * 250 + "1,2.5,0\n2,3,1\n", drop_missing=True)
    assert data.x.tolist() == [[1, 2.5], [2, 3]]


def test_encoding_overrides_the_guess(read, cli, tmp_path):
    saved = CLEAN.replace("cat", "кот").replace("dog", "пёс").encode("cp1251")
    assert "read as cp1252; --encoding" in read(saved).description
    assert read(saved, encoding="cp1251").x.tolist() == X
    with pytest.raises(InputError, match="row 2 is not utf-8"):
        read(saved, encoding="utf-8")
    for unknown in ("klingon", "zlib", ""):
        with pytest.raises(InputError, match=r"--encoding .* is unknown"):
            read(saved, encoding=unknown)
    (tmp_path / "d").write_bytes("кот 1:2\nпёс 2:1\n".encode("cp1251"))
    assert "'пёс'" in cli("margin", "--data", tmp_path / "d", "--encoding", "cp1251")[1]


@pytest.mark.parametrize(("above", "row"), [("", "{},{}"), ("Pets\n\na,kind\n", "{},{}"), ("# pets\n", "{1} 1:{0}")])
def test_the_limit_on_samples_is_exact(read, monkeypatch, above, row):
    def table(count):
        return above + "".join(row.format(n + 0.5, n % 2) + "\n" for n in range(count)) + "\n# the end\n"

    monkeypatch.setattr(limits, "MOST_SAMPLES", 300)
    monkeypatch.setattr("ibverify.data.readers.libsvm.MOST_SAMPLES", 300)
    assert len(read(table(300)).z) == 300
    with pytest.raises(InputError, match="301 samples, and the limit is 300"):
        read(table(301))


@settings(max_examples=200)
@given(st.data())
def test_a_written_table_is_read_back_exactly(read, data):
    def pick(*options):
        return data.draw(st.sampled_from(options))

    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    count, width = pick(5, 6, 30), pick(1, 2, 7)
    x = rng.normal(size=(count, width)) * pick(1e-200, 1e-5, 1, 1e4)
    y = rng.permutation(np.resize([-1, 1], count))
    names = dict(zip((-1, 1), pick(("0", "1"), ("-1", "+1"), ("no", "yes"), ('a "b", c', "d;é")), strict=True))
    separator, mark, header, index, first = pick(*",;\t| "), pick(".", ","), pick(0, 1), pick(0, 1), pick(0, 1)
    rows = [[*(f"v{column}" for column in range(width)), "kind"]] * header
    rows += [
        [*(repr(value).replace(".", mark) for value in row), names[sign]]
        for row, sign in zip(x.tolist(), y, strict=True)
    ]
    rows = [row[-1:] + row[:-1] if first else row for row in rows]
    rows = [[str(n) if n >= 0 else "index"] * index + row for n, row in enumerate(rows, -header)]
    rows.insert(data.draw(st.integers(0, count)), [])
    text = io.StringIO(pick("", "Results\n"), newline="")
    text.seek(0, io.SEEK_END)
    quoting = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    csv.writer(text, delimiter=separator, lineterminator=pick("\n", "\r\n", "\r"), quoting=quoting).writerows(rows)
    found = read(pick(bytes, gzip.compress)(text.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16", "utf-32"))))
    assert np.array_equal(found.x, x)
    assert np.array_equal(found.y, y)


@settings(max_examples=200)
@given(
    st.sampled_from([CLEAN, BODY, DIGITS, GERMAN]),
    st.integers(0, 4),
    st.integers(0, 2),
    st.sampled_from(["", "?", "nan", "-inf", "x y", "1.2.3", None]),
)
def test_no_damaged_sample_passes_unnoticed(read, text, sample, column, damage):
    separator = ";" if ";" in text else ","
    rows = [line.split(separator) for line in text.splitlines()]
    rows[sample - 5][column : column + 1] = [] if damage is None else [damage]
    with pytest.raises(InputError, match=rf"row {len(rows) - 4 + sample}\b"):
        read("\n".join(map(separator.join, rows)))


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*'012,,;.\n\n\t "#:-e?', "a", "label", "1,2,a\n", "3,4,b\n", "1 1:2\n"]), max_size=25))
def test_any_text_gives_finite_data_or_an_input_error(read, pieces):
    try:
        data = read("".join(pieces))
    except InputError:
        return
    assert np.isfinite(data.z).all()
    assert set(data.y) == {-1, 1}


@pytest.mark.skipif(not INPUTS.is_dir(), reason="the real files in ../shared/inputs are absent")
@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("iris.csv", 2, ["Iris-setosa", "Iris-versicolor", "Iris-virginica", "--classes"]),
        ("iris.csv --classes Iris-setosa,Iris-versicolor", 0, ["0.743137"]),
        ("sonar.csv", 0, ["0.0001067355"]),
        ("ionosphere.csv", 2, ["not separable"]),
        ("heart_scale", 2, ["not separable"]),
        ("breast-cancer-wisconsin.csv", 2, ["row 24, column 6", "16 samples"]),
        ("mnist_train_100.csv --label-column first --classes 0,1 --shape 28x28", 0, ["27 images", "722.5017"]),
    ],
)
def test_real_files(cli, arguments, status, said):
    file, *flags = arguments.split()
    code, out, err = cli("margin", "--data", INPUTS / file, "--kernels", 1, *flags)
    assert code == status
    assert all(part in " ".join((out + err).split()) for part in said)


@pytest.mark.skipif(not INPUTS.is_dir(), reason="the real files in ../shared/inputs are absent")
def test_real_files_have_their_shapes_and_labels():
    assert load_dataset(INPUTS / "heart_scale").z.shape == (270, 13)
    ionosphere = load_dataset(INPUTS / "ionosphere.csv")
    assert (ionosphere.z.shape, ionosphere.classes) == ((351, 34), "'b' as -1, 'g' as +1")
    cancer = load_dataset(INPUTS / "breast-cancer-wisconsin.csv", drop_missing=True)
    assert (cancer.z.shape, cancer.classes) == ((683, 9), "2 as -1, 4 as +1")
