"""What people hold in memory is read as the plain arrays would be."""

import numpy as np
import pytest
import torch
from scipy import sparse

import ibverify
from ibverify import InputError, load_dataset

X = np.array([[1, 0, 2, 0.5], [0, 3, -1, 0], [2, 0, 4, 1], [-1, 2, 0, 0]])
Y = np.array([-1, 1, -1, 1])
WORDS = ["cat", "dog", "cat", "dog"]

SAME = {
    "lists": (X.tolist(), WORDS),
    "sparse matrix": (sparse.csr_matrix(X), Y),
    "sparse array": (sparse.coo_array(X), Y > 0),
    "sparse rows": (list(sparse.csr_matrix(X)), Y),
    "sparse tensor": (torch.tensor(X).to_sparse(), torch.tensor(Y)),
    "bfloat16 tensors": (list(torch.tensor(X, dtype=torch.bfloat16)), list(torch.tensor(Y))),
    "tensors with gradients": ([torch.tensor(row, requires_grad=True) * 1 for row in X], Y),
    "a channel first": (X[:, None], Y),
    "a channel last": (X[..., None], Y[:, None]),
    "nothing masked": (np.ma.masked_equal(X, -999), Y),
    "objects": (X.astype(object), np.array(WORDS, dtype=object)),
    "numpy's strings": (X, np.array(WORDS, dtype=np.dtypes.StringDType())),
    "one-hot labels": (X, np.eye(2)[(Y + 1) // 2]),
    "signs as text": (X, ["-1", "+1", "-1", "+1"]),
}


@pytest.fixture
def pd():
    return pytest.importorskip("pandas", reason="the extra `dev` is not installed")


@pytest.mark.parametrize("pair", SAME.values(), ids=SAME)
def test_every_kind_of_array_gives_the_same_data(pair):
    data = load_dataset(pair)
    assert (data.x.tolist(), data.y.tolist()) == (X.tolist(), Y.tolist())
    assert ibverify.max_margin(*pair).robustness == ibverify.max_margin(X, Y).robustness


def test_images_may_have_a_channel_axis():
    plain = ibverify.max_margin(X.reshape(4, 2, 2), Y, 2)
    for shape in ((4, 1, 2, 2), (4, 2, 2, 1)):
        assert np.array_equal(ibverify.max_margin(torch.tensor(X).reshape(shape), Y, 2).predictor, plain.predictor)


def test_named_arrays_are_read():
    assert np.array_equal(load_dataset({"data": X, "target": WORDS, "DESCR": "pets"}).x, X)
    with pytest.raises(InputError, match="holds 'a', not x and y"):
        load_dataset({"a": X})


@pytest.mark.parametrize("hidden", [np.ma.masked_equal(X, 3), list(np.ma.masked_equal(X, 3))], ids=["array", "rows"])
def test_masked_values_are_missing(hidden):
    with pytest.raises(InputError, match=r"x\[1, 1\] is nan, masked"):
        ibverify.max_margin(hidden, Y)
    with pytest.raises(InputError, match=r"\[1, 1\] is nan, masked"):
        ibverify.neural_kernel(hidden, X)
    assert np.array_equal(load_dataset((hidden, Y), drop_missing=True).x, X[[0, 2, 3]])


@pytest.mark.parametrize(
    "labels",
    [
        np.ma.array(Y, mask=[0, 0, 1, 0]),
        np.ma.array(WORDS, mask=[0, 0, 1, 0]),
        ["a", "b", np.nan, "b"],
        [0, 1, None, 1],
    ],
)
def test_a_missing_label_is_no_class(labels):
    with pytest.raises(InputError, match=r"x\[2\] has no label"):
        load_dataset((X, labels))


def test_a_sparse_matrix_that_would_not_fit_is_refused():
    with pytest.raises(InputError, match="dense array needs about"):
        load_dataset((sparse.coo_array((10**7, 10**7)), Y))


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_pandas_columns_are_read(pd, kind):
    x, y = pd.DataFrame(X, columns=list("abcd")).convert_dtypes(), pd.Series(WORDS, dtype=kind)
    assert ibverify.max_margin(x, y).robustness == ibverify.max_margin(X, Y).robustness
    assert np.array_equal(load_dataset((pd.Series(list(X)), y)).x, X)
    frame = x.assign(kind=y, notes=["new", None, None, None]).reset_index()
    data = load_dataset(frame)
    assert (data.x.tolist(), data.y.tolist()) == (X.tolist(), Y.tolist())
    assert "labels are in column 6 ('kind')" in data.description
    assert ibverify.margin(frame).results[0].robustness == pytest.approx(ibverify.max_margin(X, Y).robustness)


def test_a_frames_faults_are_named(pd):
    frame = pd.DataFrame({"a": [1.5, None, 3, 4], "won": [0, 1, 1, 0], "male": [True, True, False, True]})
    with pytest.raises(InputError, match="--label-column won or --label-column male"):
        load_dataset(frame)
    with pytest.raises(InputError, match=r"row 1 \(counted from 0\), column 1 \('a'\)"):
        load_dataset(frame.convert_dtypes(), label_column="won")
    assert load_dataset(frame, label_column="won", drop_missing=True).x.tolist() == [[1.5, 1], [3, 0], [4, 1]]
    with pytest.raises(InputError, match=r"x\[0, 3\] is 'cat'"):
        load_dataset((frame.assign(kind=WORDS), Y))


def test_a_pair_of_arrays_takes_the_reading_options_and_is_left_alone():
    x = np.array([[2, 4, 6, 8], [np.nan] * 4, [4, 2, 0, 2], [1, 1, 1, 1], [8, 8, 8, 8], [6, 6, 6, 6]])
    kept = x.copy()
    data = load_dataset((x, list("aabcab")), classes="b,a", shape=(2, 2), scale=2, limit=2, drop_missing=True)
    assert (data.x.tolist(), data.y.tolist()) == ([[[1, 2], [3, 4]], [[2, 1], [0, 1]]], [1, -1])
    assert load_dataset((x[2:4], [0, 1]), scale=2).z[0, 0] == -2
    assert np.array_equal(x, kept, equal_nan=True)
    with pytest.raises(InputError, match="--header is for CSV"):
        load_dataset((x, list("aabbab")), header=True)
