"""The methods. Nothing outside a method's own folder knows more of it than its entry here."""

from daskclust.methods.categorical.parameters import KMODES, KPROTOTYPES
from daskclust.methods.density.parameters import OPTICS
from daskclust.methods.kmeans.parameters import KMEANS
from daskclust.methods.method import ColumnKinds, Method

METHODS = {method.name: method for method in (KMEANS, OPTICS, KMODES, KPROTOTYPES)}


def default_method(kinds: ColumnKinds) -> Method:
    """The first that takes such columns."""
    return next(method for method in METHODS.values() if method.takes == kinds)
