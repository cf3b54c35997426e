"""Specifiers, pipes, and the matrices, alignments and posteriors in tables."""

import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ALIGNMENTS, binary_matrix, sh, sized, text_table, write_archive

from steps_py.api import StatetieError, read_alignment, read_matrix, read_posterior, read_table

MATRIX = np.arange(12.0).reshape(4, 3)


def matrices(specifier):
    return {key: matrix.tolist() for key, matrix in read_table(specifier, read_matrix)}


@pytest.fixture
def archive():
    write_archive("a.ark", {"one": MATRIX, "två": -MATRIX})
    return {"one": MATRIX.tolist(), "två": (-MATRIX).tolist()}


@pytest.mark.parametrize(
    "specifier", ["ark:a.ark", "ark,s,cs:cat a.ark |", "bg,ark,t:gzip -c a.ark | gunzip|", Path("a.ark")]
)
def test_archive_by_any_name(archive, specifier):
    assert matrices(specifier) == archive


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("a.ark:4", MATRIX),
        ("a.ark:4[1:2]", MATRIX[1:3]),
        ("a.ark:4[:,1:2]", MATRIX[:, 1:]),
        ("a.ark:4[2:6,0:0]", MATRIX[2:, :1]),
        ("with space.mat", MATRIX),
        ("cat 'with space.mat' |", MATRIX),
        ("cat 'with space.mat' |[0:0]", MATRIX[:1]),
    ],
)
def test_script_lines(archive, name, expected):
    Path("with space.mat").write_bytes(binary_matrix(MATRIX))
    Path("a.scp").write_bytes(f"\ufeffkey\t{name} \r\n\r\n".encode())
    assert matrices("scp:a.scp") == {"key": expected.tolist()}


@pytest.mark.parametrize(
    "name", ["a.ark:4[2:7]", "a.ark:4[2:1]", "a.ark:4[0:1,0:3]", "a.ark:4[x]", "gone.ark:4"]
)
def test_bad_script_line_is_named(archive, name):
    Path("a.scp").write_text(f"good a.ark:4\nbad {name}\n")
    with pytest.raises(StatetieError, match=r"a\.scp, line 2"):
        matrices("scp:a.scp")
    assert list(matrices("scp,p:a.scp")) == ["good"]


@pytest.mark.parametrize(
    "text", ["k [ 1 2\n 3 4 ]\n", "k  [\r\n  1\t2 \r\n 3 4]", "\ufeff\nk\t[ 1 2 ; 3 4 ]"]
)
def test_text_matrix(text):
    Path("t.ark").write_bytes(text.encode())
    assert matrices("ark:t.ark") == {"k": [[1, 2], [3, 4]]}


def test_compressed_worked_examples():
    def header(rows, columns, span):
        return struct.pack("<ffii", 10, span, rows, columns)

    quantiles = struct.pack("<4H", 0, 64, 320, 509)
    Path("c.ark").write_bytes(
        b"a \0BCM " + header(6, 1, 65535) + quantiles + bytes([0, 64, 65, 192, 193, 255])
        + b"b \0BCM2 " + header(1, 2, 2 * 65535) + struct.pack("<2H", 1, 300)
        + b"c \0BCM3 " + header(2, 1, 255) + bytes([7, 255])
    )  # fmt: skip
    found = matrices("ark:c.ark")
    assert np.ravel(found["a"]) == pytest.approx([10, 74, 76, 330, 333, 519])
    assert (found["b"], found["c"]) == ([[12, 610]], [[17], [265]])


@pytest.mark.kaldi
@pytest.mark.parametrize(("method", "token"), [(2, b"CM "), (3, b"CM2"), (5, b"CM3")])
def test_compressed_matrices_decode_to_kaldis_bits(method, token):
    rng = np.random.default_rng(method)
    write_archive("in.ark", {f"u{n}": rng.normal(n, 10.0 ** (n % 5 - 2), (n, 7)) for n in range(1, 40)})
    sh(f"copy-feats --compress=true --compression-method={method} ark:in.ark ark:c.ark")
    assert token in Path("c.ark").read_bytes()
    assert matrices("ark:c.ark") == matrices("ark:copy-feats ark:c.ark ark:- |")


def test_every_truncation_is_an_error(archive):
    whole = Path("a.ark").read_bytes()
    for size in set(range(1, len(whole))) - {whole.index("två".encode())}:
        Path("cut.ark").write_bytes(whole[:size])
        with pytest.raises(StatetieError, match=r"cut\.ark"):
            matrices("ark:cut.ark")


@pytest.mark.parametrize(
    "command", ["cat a.ark; exit 3", "head -c 30 a.ark; exit 3", "(cat a.ark; exit 3) | cat"]
)
def test_failing_pipe_is_the_error(archive, command):
    with pytest.raises(StatetieError, match="failed with status 3"):
        matrices(f"ark:{command} |")


def test_absurd_size_is_refused():
    Path("big.ark").write_bytes(b"k \0BFM " + sized(2**31 - 1) * 2)
    with pytest.raises(StatetieError, match="past the limit"):
        matrices("ark:big.ark")


def test_repeated_key_is_refused(archive):
    with pytest.raises(StatetieError, match="entry one: this key appears twice"):
        matrices("ark:cat a.ark a.ark |")


def test_kaldi_io_leaves_no_trace(archive):
    script = (
        "import os; before = dict(os.environ); from steps_py import api; import sys;"
        "print(len(list(api.read_table('ark:-', api.read_matrix))), 'kaldi_io' in sys.modules,"
        " dict(os.environ) == before)"
    )
    result = sh(f"unset KALDI_ROOT; '{sys.executable}' -c \"{script}\" <a.ark")
    assert (result.stdout, result.stderr) == ("2 True True\n", "")


def test_alignments_binary_and_text():
    Path("a.ali").write_bytes(b"bin \0B" + sized(2) + sized(7) + sized(9) + b"empty \r\nbare\ntext 4 5\t6")
    found = {key: value.tolist() for key, value in read_table("ark:a.ali", read_alignment)}
    assert found == {"bin": [7, 9], "empty": [], "bare": [], "text": [4, 5, 6]}


@pytest.mark.kaldi
def test_alignments_agree_with_kaldi(recipe):
    expected = text_table(sh(f"copy-int-vector {ALIGNMENTS} ark,t:-").stdout)
    found = read_table(ALIGNMENTS.strip("'"), read_alignment)
    assert {key: value.tolist() for key, value in found} == expected


def test_posteriors_with_an_empty_frame():
    def entry(number, weight):
        return sized(number) + struct.pack("<bf", 4, weight)

    frames = sized(2) + entry(5, 0.25) + entry(6, 0.75) + sized(0) + sized(1) + entry(7, 1)
    Path("p.ark").write_bytes(b"bin \0B" + sized(3) + frames + b"text [ 5 0.25 6 0.75 ] [ ] [ 7 1 ]\n")
    found = [
        (post.num_frames, post.frame.tolist(), post.transition.tolist(), post.weight.tolist())
        for _, post in read_table("ark:p.ark", read_posterior)
    ]
    assert found == [(3, [0, 0, 2], [5, 6, 7], [0.25, 0.75, 1])] * 2


def test_wrong_kind_of_record(archive):
    for decoder in (read_alignment, read_posterior):
        with pytest.raises(StatetieError, match="entry one"):
            list(read_table("ark:a.ark", decoder))
