"""Each pass on graphs that are built by hand, and all of them against the reference evaluator."""

import random

import numpy as np
import pytest

from support.graphs import Builder
from tensorwire_api.graph import Parameter
from tensorwire_server.compiler import buffers, codegen, fuse
from tensorwire_server.compiler.flatten import flatten

VALUES = np.arange(1.0, 13.0)


@pytest.fixture
def g(monkeypatch):
    monkeypatch.setattr(codegen, "_LAUNCH", 1)  # so that any two small steps are worth a kernel
    return Builder()


def chained(g, x, *names):
    """Unary ops in a row, each of which frees its operand."""
    for name in names:
        x, operand = getattr(g, name)(x), x
        g.free(operand)
    return x


def fused(g, cuts=(), small=True):
    found = fuse.fuse(g.steps, buffers.last_uses(g.graph), g.device, cuts, small=small)
    g.agrees(g.compiled(fuse_small=small))
    return found


def nodes_of(steps):
    return [[*step.nodes] for step in steps]


def scheduled(g):
    g.agrees(g.compiled())
    return buffers.assign(g.graph, g.steps, buffers.last_uses(g.graph))


def test_views_and_the_copy_that_ends_an_augmented_assignment_need_no_step(g):
    x = g.input(VALUES)
    part = g.getitem(x, slice(2, 5))
    g.add(part, 1.0, out=part)
    g.setitem(x, slice(2, 5), part)
    assert nodes_of(g.steps) == [[1]]
    assert g.agrees(g.compiled())[0].tolist() == [4, 5, 6]


def test_a_group_stores_only_what_outlives_it(g):
    kept = g.sqrt(g.input(VALUES))
    last = chained(g, g.negative(kept), "exp", "tanh")
    (step,) = fused(g)
    assert (step.nodes, step.new) == (range(4), [kept, last])


def test_small_steps_are_fused_only_on_request(g):
    chained(g, g.sqrt(g.input(VALUES)), "exp")
    assert nodes_of(fused(g, small=False)) == [[0], [1]]


@pytest.mark.parametrize(("size", "count", "kernels"), [(12, 3, 3), (12, 9, 1), (9000, 2, 1)])
def test_small_steps_are_fused_only_if_that_saves_more_than_it_costs(size, count, kernels):
    g = Builder()
    chained(g, g.sqrt(g.input(np.ones(size))), *["negative"] * (count - 1))
    assert len(fused(g)) == kernels


def test_a_group_ends_at_a_cut_at_another_shape_and_at_a_reduction(g):
    x = chained(g, g.sqrt(g.input(VALUES)), "exp", "tanh")
    wide = g.add(x, g.input(np.ones((2, 1))))
    chained(g, wide, "negative", "sum", "negative")
    assert nodes_of(fused(g, cuts={1})) == [[0], [1, 2], [3, 4], [5], [6]]


def test_a_group_never_reads_through_one_view_what_it_writes_through_another(g):
    x = g.input(VALUES)
    left, right = g.getitem(x, slice(-1)), g.getitem(x, slice(1, None))
    g.add(left, 1.0, out=left)
    g.multiply(left, 2.0, out=left)
    g.setitem(left, ..., g.negative(right))
    assert nodes_of(fused(g)) == [[2, 3], [4], [5]]


def test_a_dead_input_is_donated_to_each_result_in_turn(g):
    chained(g, g.input(VALUES, dead=True), "sqrt", "exp", "tanh")
    assert [(len(each.donors), each.held) for each in scheduled(g)] == [(1, 0)] * 3


def test_an_input_that_someone_else_holds_is_never_donated(g):
    chained(g, g.input(VALUES), "sqrt", "exp")
    assert [(len(each.donors), each.held) for each in scheduled(g)] == [(0, 96), (1, 96)]


def test_a_buffer_that_is_read_in_another_order_is_donated_only_afterwards(g):
    x = g.input(VALUES, dead=True)
    total = g.add(x, backwards := g.getitem(x, slice(None, None, -1)))
    g.free(x, backwards)
    root = g.sqrt(total)
    assert [each.donors for each in scheduled(g)] == [{}, {root: x.buffer}]


def test_the_free_list_is_emptied_before_anything_is_allocated(g):
    x = g.input(VALUES, dead=True)
    total = chained(g, x, "sum")
    g.add(total, g.input(np.ones(20)))
    assert [(each.dropped, each.held) for each in scheduled(g)] == [([], 8), ([x.buffer], 72)]


def stencil(g):
    u = g.input(np.arange(400.0).reshape(20, 20))
    left, right = (g.getitem(u, np.s_[:, n : n + 18]) for n in (0, 2))
    return u, g.add(left, right)


def test_a_stencils_intermediates_are_flattened(g):
    u, total = stencil(g)
    half = g.multiply(total, 0.5)
    g.free(total)
    g.setitem(u, np.s_[:, 1:-1], half)
    g.free(half)
    steps, windows = flatten(g.graph, g.steps)
    assert [step.new[0].spec.shape for step in steps[:2]] == [(398,)] * 2
    compiled = g.compiled()
    assert compiled.aliases.keys() == windows.keys() == {total, half}
    g.agrees(compiled)


def test_a_result_that_the_program_keeps_is_not_flattened(g):
    stencil(g)
    assert flatten(g.graph, g.steps)[1] == {}


@pytest.fixture
def triangular(g):
    """`m[0, 0] += 1`, and then `m[i, 0] = m[i, :j] @ m[:k, 1]`."""
    m, (i, j, k) = g.input(VALUES.reshape(4, 3)), map(Parameter, (1, 2, 2))
    g.add(corner := g.getitem(m, (0, 0, ...)), 1.0, out=corner)
    product = g.matmul(g.getitem(m, (i, slice(j))), g.getitem(m, (slice(k), 1)))
    g.setitem(m, (i, 0), product)
    return g.compiled()


@pytest.mark.parametrize(("i", "j"), [(1, 2), (3, 3), (-1, 1), (0, 3)])
def test_one_compiled_graph_serves_any_bounds(g, triangular, i, j):
    m = VALUES.reshape(4, 3).copy()
    m[0, 0] += 1
    m[i, 0] = m[i, :j] @ m[:j, 1]
    np.testing.assert_array_equal(g.agrees(triangular, [i, j, j])[-1], m)


@pytest.mark.parametrize("bounds", [[4, 2, 2], [1, 2, 3], [-(2**63), 1, 1]])
def test_a_bad_bound_is_refused_before_the_first_write(g, triangular, bounds):
    assert g.run(triangular, bounds) is None


def test_a_run_that_does_not_fit_is_refused_before_the_first_write(g):
    g.add(x := g.input(VALUES), 1.0, out=x)
    g.sqrt(x)
    g.account.quota = 2 * VALUES.nbytes - 1
    assert g.run(g.compiled()) is None


def test_a_failure_names_its_node_and_spares_what_does_not_depend_on_it(g):
    x, target = g.input(VALUES), g.input(np.zeros(1))
    g.add(x, 1.0, out=x)
    g.setitem(target, ..., g.take(x, g.input(np.array([12]))))
    g.multiply(x, 2.0, out=x)
    taken, values, written, _ = g.agrees(g.compiled())
    assert taken == written
    assert (taken[:5], taken[-4:]) == ("take:", "at 1")
    assert values.tolist() == (2 * VALUES + 2).tolist()


def random_graph(rng):
    g, pick = Builder(), rng.choice
    grids = [g.input(np.random.default_rng(n).normal(size=(12, 12))) for n in range(2)]
    live = [g.input(np.full((10, 10), n + 0.5), dead=n > 0) for n in range(3)]

    def window():
        row, column = rng.randrange(3), rng.randrange(3)
        return g.getitem(pick(grids), np.s_[row : row + 10, column : column + 10])

    def operand():
        return pick([window, window, lambda: pick(live), lambda: live[-1], lambda: live[-1]])()

    for _ in range(rng.randrange(3, 25)):
        function = pick([g.add, g.subtract, g.multiply, g.maximum])
        other = pick([operand, operand, lambda: Parameter(rng.random())])
        match pick(["new", "new", "new", "out", "set", "view", "product", "take"]):
            case "new":
                live.append(function(operand(), other()))
            case "out":
                function(operand(), other(), out=operand())
            case "set":
                g.setitem(operand(), ..., other())
            case "view":
                live.append(g.getitem(pick(live), slice(None, None, -1)))
            case "product":
                live.append(g.matmul(operand(), operand()))
            case "take" if rng.random() < 0.3:
                live.append(g.take(operand(), g.input(np.arange(10) + pick([0, 1])), axis=0))
        if g.nodes and len(live) > 2 and rng.random() < 0.7:
            g.free(live.pop(pick([0, -2, -2])))
    g.dead -= {each.buffer for each in live}
    return g


@pytest.mark.parametrize("small", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_random_graphs_give_what_the_reference_evaluator_gives(small, monkeypatch):
    monkeypatch.setattr(codegen, "_LAUNCH", 1)
    failed = changed = donated = 0
    for seed in range(200):
        g = random_graph(random.Random(seed))
        found = g.agrees(compiled := g.compiled(fuse_small=small))
        failed += str in map(type, found)
        changed += compiled.kernels < len(g.steps) if small else bool(compiled.aliases)
        donated += bool(g.dead)
    assert min(failed, changed, donated) > 10
