"""Who can read the store's files, and what a backup holds."""

import os
from contextlib import closing

import pytest

from mast_collector.settings import StoreSettings
from mast_collector.store.backup import back_up
from mast_collector.store.database import Database
from tests.collector.store.sample_store import restore


@pytest.mark.parametrize("is_old", [False, True])
def test_only_its_owner_can_read_a_store_in_a_folder_that_was_there(tmp_path, is_old):
    usual = os.umask(0o022)
    try:
        if is_old:
            restore("1", tmp_path)
        with closing(Database(StoreSettings(data_dir=tmp_path))):
            modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    finally:
        os.umask(usual)
    assert modes == dict.fromkeys(["mast.db", "mast.db-shm", "mast.db-wal"], 0o600)


@pytest.mark.parametrize("name", ["monday", "2026.12.29", "copy.db"])
def test_a_backup_is_a_folder_that_opens_whatever_its_name(tmp_path, name):
    restore("1", tmp_path / "data")
    back_up(StoreSettings(data_dir=tmp_path / "data"), tmp_path / name)
    Database(StoreSettings(data_dir=tmp_path / name), create=False).close()
