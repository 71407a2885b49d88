import os

import numpy as np

from tellapart.core.cache import keep, recall
from tellapart.core.events import ignore
from tellapart.embedding import feature_cache
from tellapart.training.tuning import study

HASH = "0123456789abcdef" * 2


def plant_users_files(folder):
    """Old and large, so that they would be the first to go. Some are named as cached files are."""
    names = ["mine.pt", "lock", "none", f"runs/{HASH}", HASH, f"{HASH}.log", f"{HASH[:16]}-{HASH}"]
    files = [folder / name for name in names]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"mine" * 100)
        os.utime(file, (0, 0))
    return files


def assert_untouched(files):
    assert [file.read_bytes() for file in files] == [b"mine" * 100] * len(files)


def test_keeping_a_file_trims_only_cached_files(cache):
    users = plant_users_files(cache / "checkpoints")
    old, new = (cache / "checkpoints" / (digit * 32) for digit in "12")
    keep(old, b"old", 10)
    os.utime(old, (1, 1))
    keep(new, b"new", 10)
    assert (recall(old), recall(new)) == (None, b"new")
    assert_untouched(users)


def test_the_embedding_store_trims_only_its_own_files(cache, monkeypatch):
    users = plant_users_files(cache / "embeddings")
    monkeypatch.setattr(feature_cache, "LIMIT_BYTES", 10)
    for number in range(3):
        with feature_cache.FeatureCache("f" * 16, 2, ignore) as vectors:
            vectors.add([bytes([number]) * feature_cache.KEY_BYTES], np.ones((1, 2), np.float32))
    assert len(list(cache.glob("embeddings/ffff*"))) == 1
    assert_untouched(users)


def test_studies_trim_only_studies(cache, monkeypatch):
    class Examples:
        def digest(self, facts):
            return str(facts[0]) * 32

    users = plant_users_files(cache / "studies")
    monkeypatch.setattr(study, "LIMIT_BYTES", 10)
    with study.quiet_optuna():
        for seed in (1, 2, 3):
            study.open_study(Examples(), {}, seed, ignore)
            os.utime(cache / "studies" / f"{str(seed) * 32}.log", (seed, seed))
    assert not (cache / "studies" / f"{'1' * 32}.log").exists()
    assert_untouched(users)
