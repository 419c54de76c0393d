import numpy as np

from factloom.io.array_store import read_arrays, write_arrays
from factloom.model.schemas import RECORD_SCHEMAS
from tests.support.factories import make_graph


def test_array_store_round_trips_any_shape_and_stores_shared_arrays_once(tmp_path):
    graph, large = make_graph([("a", "p", "b")]), np.arange(100_000).reshape(2, -1).T
    empty = np.empty((0, 3), np.float16)
    arrays = {"large": large, "alias": large, "empty": empty, "mask": large[:3] > 1}
    write_arrays({"graph": graph, **arrays}, {}, RECORD_SCHEMAS, path := tmp_path / "arrays.arrow")
    content = read_arrays(path, RECORD_SCHEMAS)
    for name, expected in arrays.items():
        np.testing.assert_array_equal(content[name], expected, strict=True)
    assert content["graph"].entities == graph.entities
    assert path.stat().st_size < 1.1 * large.nbytes
