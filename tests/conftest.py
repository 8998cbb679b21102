import os
from pathlib import Path

import pytest
from hypothesis import settings
lazy import torch

lazy from tests.pretend_device import pretend_device

os.environ["SCIPY_ARRAY_API"] = "1"  # or scikit-learn skips one of its estimator checks
os.environ["MPLCONFIGDIR"] = str(Path(__file__).parents[1] / ".pytest_cache" / "matplotlib")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder that holds `mnist/` and `tables/`."""
    folder = os.environ.get("LR_TORCH_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LR_TORCH_DATA does not name the folder of public test data")
    return Path(folder).resolve()


@pytest.fixture(params=["cuda", "mps"])
def gpu(request):
    """A real GPU of each kind where there is one, and otherwise a pretend one."""
    if getattr(torch, request.param).is_available():
        yield torch.device(request.param, 0)
    else:
        with pretend_device(request.param) as pretend:
            yield pretend.device
