from contextlib import contextmanager

import pytest

from handrail.tools.search.engines import Site
from support import need


@pytest.fixture
def grep():
    """Searches with ripgrep and without, and gives the result once it is seen to be the same."""
    need("rg")

    @contextmanager
    def without_ripgrep():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Site, "ripgrep", None)
            yield

    async def search(box, pattern, **more):
        result = await box.call("grep", {"pattern": pattern, **more})
        with without_ripgrep():
            fallback = await box.call("grep", {"pattern": pattern, **more})
        assert fallback.to_dict() == result.to_dict()
        return result

    return search
