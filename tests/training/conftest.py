import pytest
import torch


@pytest.fixture(autouse=True)
def one_thread():
    """With more, a busy machine makes these tiny networks a hundred times slower."""
    torch.set_num_threads(1)
