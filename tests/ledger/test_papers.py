import json
import subprocess
import sys

import pytest

from ibverify.ledger import papers
from ibverify.ledger.index import all_claims
from ibverify.verify.experiments import experiments_in


@pytest.mark.parametrize("paper", papers.paper_names())
def test_the_table_says_where_each_claim_is_measured(paper):
    found = {
        module.__name__.rpartition(".")[2]: {claim.id for claim in all_claims() if experiments_in([module], claim)}
        for module in papers.all_measuring_modules(paper)
    }
    table = {name: {f"{paper}.{it}" for it in ids} for name, ids in papers.MEASURED_IN.of(paper).items()}
    assert table == {name: ids for name, ids in found.items() if ids}


def test_a_missing_file_gives_the_default():
    assert papers.SUPPORTING_PROOFS.of("cnn")
    assert papers.PaperFile("theory.{}.absent.deeper", "PROOFS").of("cnn", "none") == "none"
    assert papers.CLAIMS.of("absent", ()) == ()


def test_a_small_claim_loads_nothing_that_it_does_not_need():
    code = "import ibverify, json, sys; ibverify.check('cnn.eq43'); print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert "ibverify.verify.cnn.misprints" in loaded
    needless = {"torch", "cvxpy", "matplotlib", "ibverify.theory.spheres.claims", "ibverify.verify.cnn.figures"}
    assert not needless & set(loaded)
