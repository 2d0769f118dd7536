from itertools import chain

from daskclust.io.inputs import open_source
from daskclust.io.ledger.ledger import Ledger


class Learner:
    """A ledger without a model, which shows just which rows an update would learn."""

    def __init__(self, path, features=("a", "b")):
        self.ledger, self.features = Ledger(), features
        self.learn(path)

    def learn(self, path, column="id"):
        """One column of the new rows, sorted."""
        new = self.ledger.new_rows(open_source(path), self.features)
        self.ledger = new.ledger
        if new.is_empty or column not in new.source.schema.names:
            return []
        tables = chain(*new.source.read([column]).collect(list, ""))
        return sorted(value for table in tables for value in table[column].to_pylist())


def ids(start, stop):
    return list(range(start, stop))
