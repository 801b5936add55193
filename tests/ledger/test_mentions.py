import json
import pkgutil
import subprocess
import sys
from importlib import import_module

from ibverify.ledger.index import all_claims, all_proofs, proof_of
from ibverify.verify.engine.experiment import experiments_for, experiments_in


def test_loading_by_name_misses_no_experiment_and_no_proof():
    for claim in all_claims():
        paper = import_module(f"ibverify.verify.{claim.id.partition('.')[0]}")
        modules = (import_module(each.name) for each in pkgutil.iter_modules(paper.__path__, f"{paper.__name__}."))
        assert set(experiments_for(claim)) == {each for each in experiments_in(*modules) if claim in each.claims}
        assert proof_of(claim) is next((proof for proof in all_proofs() if proof.target is claim), None)


def test_a_small_claim_loads_nothing_that_it_does_not_need():
    code = "import ibverify, json, sys; ibverify.check('cnn.eq43'); print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert "ibverify.verify.cnn.misprints" in loaded
    needless = {"torch", "cvxpy", "matplotlib", "ibverify.theory.spheres.claims", "ibverify.verify.cnn.figures"}
    assert not needless & set(loaded)
