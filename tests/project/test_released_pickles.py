"""What release 0.1.0 pickled still opens, and works. `released/make_pickles.py` made it."""

import dataclasses
import pickle
import pkgutil

import numpy as np

import tensorwire as tw
from support.harness import ROOT, run_python
from tensorwire import errors

FILE = ROOT / "tests/released/pickles.pickle"
PICKLES = pickle.loads(FILE.read_bytes())
HOST = np.arange(6.0).reshape(2, 3)


def opened(name):
    return pickle.loads(PICKLES[name])


def test_they_open_in_a_process_that_has_imported_nothing_and_has_no_session():
    program = """
import pickle, sys
pickles = pickle.load(open(sys.argv[1], "rb"))
print(pickle.loads(pickles["view"]).shape, len([pickle.loads(each) for each in pickles.values()]))
"""
    done = run_python(program, FILE, TENSORWIRE_ADDRESS="127.0.0.1:1")
    assert (done.stdout, done.stderr) == (f"(3, 2) {len(PICKLES)}\n", "")


def test_arrays_have_their_values_and_take_ops_and_writes(session):
    others = {"view": HOST.T[::-1], "scalar": HOST.sum(), "empty": HOST[:0], "unpickled": HOST}
    pairs = [(opened(name), host) for name, host in others.items()]
    pairs += ((x, HOST.astype(getattr(tw, name))) for name, x in opened("arrays").items())
    for x, host in pairs:
        assert isinstance(x, tw.Array)
        np.testing.assert_array_equal(x.numpy(), host, strict=True)
        x += x
        np.testing.assert_array_equal(x.numpy(), host + host, strict=True)


def test_a_generator_goes_on_from_where_it_was(session):
    generator = opened("generator")
    assert type(generator) is tw.random.Generator
    assert generator.random(3).numpy().tolist() == opened("generator's next draw")
    assert repr(generator) == "Generator(seed=7, calls=2)"


def test_errors_keep_their_class_message_and_variables():
    kinds = opened("error classes")
    # An error travels as its reason, so a subclass comes back as the class that owns the reason.
    owners = {
        "Error": "UnknownError",
        "CopyNeededError": "InvalidValueError",
        "_NoDLPackError": "SignatureError",
    }
    for name, error in opened("errors").items():
        assert type(error) is getattr(errors, owners.get(name, name))
        assert (str(error), error.metadata) == ("it failed", {"what": "it"})
        assert (error.reason, error.code) == (kinds[name].reason, kinds[name]().code)
    assert issubclass(kinds["CopyNeededError"], BufferError)
    assert issubclass(kinds["_NoDLPackError"], AttributeError)
    for name, reason in [("from a server", "TENSOR"), ("with a reason of its own", "FILE")]:
        error = opened(f"error {name}")
        assert (type(error), error.reason) == (errors.NotFoundError, f"{reason}_NOT_FOUND")
    assert type(opened("warning")) is tw.ImplicitDownloadWarning


def test_result_tuples_keep_their_fields(session):
    results = opened("results")
    for result in results.values():
        assert [getattr(result, name).item() for name in result._fields] == [*range(len(result))]
    assert type(results["SVDResult"]) is type(tw.linalg.svd(tw.eye(2)))
    assert type(results["UniqueCountsResult"]) is type(tw.unique_counts(tw.ones(2)))


def test_descriptions_equal_todays(session):
    assert (opened("finfo"), opened("iinfo")) == (tw.finfo(tw.float32), tw.iinfo(tw.int8))
    assert opened("flags") == tw.asarray(HOST).T.flags
    assert type(opened("stats")) is type(session.stats())
    assert dataclasses.astuple(opened("stats"))[:5] == (1, 2, 3, 4, 5)
    assert opened("info").default_device() == tw.ones(1).device


def test_functions_and_classes_are_todays():
    names = opened("names")
    assert [name for name in names if names[name] is not pkgutil.resolve_name(name)] == []


def test_methods_run(session):
    download, draw = opened("unbound methods")
    assert opened("bound method")().item() == download(tw.asarray(HOST).sum()) == 15
    assert draw(tw.random.default_rng(0), 2).shape == (2,)


def test_what_a_dask_graph_holds_works(session):
    import tensorwire.dask

    assert vars(opened("dask plugin")) == vars(
        tensorwire.dask.Plugin(["127.0.0.1:1", "127.0.0.1:2"])
    )
    assert (opened("dask meta") + 1).dtype == tw.float32
    for generator in opened("dask generators"):
        assert isinstance(generator.normal(size=(2,)), tw.Array)
