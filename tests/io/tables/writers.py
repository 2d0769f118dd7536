"""Real tables, written by deltalake and pyiceberg, behind one set of operations."""

from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog


class DeltaWriter:
    def __init__(self, folder, rows, **options):
        self.path = folder / "delta table"
        write_deltalake(self.path, rows, **options)

    @property
    def table(self):
        return DeltaTable(self.path)

    def append(self, rows):
        write_deltalake(self.path, rows, mode="append", schema_mode="merge")

    def overwrite(self, rows):
        write_deltalake(self.path, rows, mode="overwrite")

    def delete(self, predicate):
        self.table.delete(predicate)

    def compact(self):
        self.table.optimize.z_order(["a"])

    @property
    def version(self):
        return self.table.version()

    def restore(self, version):
        self.table.restore(version)

    def forget_history(self):
        self.table.vacuum(0, dry_run=False, enforce_retention_duration=False)


class IcebergWriter:
    def __init__(self, folder, rows):
        catalog = SqlCatalog("test", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")
        catalog.create_namespace("lake")
        self.path, self.table = folder / "lake" / "events", catalog.create_table("lake.events", rows.schema)
        self.append(rows)

    def append(self, rows):
        self.table.append(rows)

    def overwrite(self, rows):
        self.table.overwrite(rows)

    def delete(self, predicate):
        self.table.delete(predicate)

    def compact(self):
        self.overwrite(self.table.scan().to_arrow().sort_by("a"))

    @property
    def version(self):
        return self.table.current_snapshot().snapshot_id

    def restore(self, version):
        self.table.manage_snapshots().set_current_snapshot(version).commit()

    def forget_history(self):
        old = [snapshot.snapshot_id for snapshot in self.table.snapshots()[:-1]]
        self.table.maintenance.expire_snapshots().by_ids(old).commit()


WRITERS = [DeltaWriter, IcebergWriter]
