"""The k-means job, from Parquet to labelled Parquet, as a user of each peer would write it."""

import os
from pathlib import Path


def floor(source: str, out: str, k: int) -> None:
    """Read and write only, with pyarrow's defaults."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pq.read_table(source)
    os.makedirs(out, exist_ok=True)
    pq.write_table(table.append_column("cluster", pa.array(np.zeros(len(table), np.int32))), f"{out}/all.parquet")


def plain_copy(source: str, out: str, k: int) -> None:
    """The same with no dictionaries, and no labels."""
    import pyarrow.parquet as pq

    os.makedirs(out, exist_ok=True)
    pq.write_table(pq.read_table(source), f"{out}/all.parquet", use_dictionary=False)


def tuned_floor(source: str, out: str, k: int) -> None:
    """The same on all cores, with the writer's settings that daskclust uses."""
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    def copy(path: Path) -> None:
        table = pq.ParquetFile(path).read()
        labels = pa.array(np.zeros(len(table), np.int32))
        pq.write_table(table.append_column("cluster", labels), f"{out}/{path.name}", use_dictionary=["cluster"])

    os.makedirs(out, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(copy, sorted(Path(source).glob("*.parquet"))))


def scikit_learn(source: str, out: str, k: int, seed: int = 0) -> None:
    import pandas as pd
    from sklearn.cluster import KMeans

    frame = pd.read_parquet(source)
    frame["cluster"] = KMeans(k, n_init=1, random_state=seed).fit(frame).labels_
    os.makedirs(out, exist_ok=True)
    frame.to_parquet(f"{out}/all.parquet")


def scikit_learn_on_columns(source: str, out: str, k: int, columns: list[str]) -> None:
    """Standardise some columns of a real table, and label the rows that have them all."""
    import pandas as pd
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import StandardScaler

    frame = pd.read_parquet(source)
    complete = frame[columns].dropna()
    frame["cluster"] = -2
    frame.loc[complete.index, "cluster"] = KMeans(k, random_state=0).fit_predict(
        StandardScaler().fit_transform(complete)
    )
    os.makedirs(out, exist_ok=True)
    frame.to_parquet(f"{out}/all.parquet")


def faiss(source: str, out: str, k: int) -> None:
    import faiss
    import numpy as np
    import pandas as pd

    frame = pd.read_parquet(source)
    rows = np.ascontiguousarray(frame, np.float32)
    model = faiss.Kmeans(rows.shape[1], k)
    model.train(rows)
    frame["cluster"] = model.index.search(rows, 1)[1][:, 0]
    os.makedirs(out, exist_ok=True)
    frame.to_parquet(f"{out}/all.parquet")


def dask_ml(source: str, out: str, k: int) -> None:
    import dask.array as da
    import dask.dataframe as dd
    from dask_ml.cluster import KMeans
    from distributed import Client

    with Client(host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        frame = dd.read_parquet(source).persist()
        rows = frame.to_dask_array(lengths=True).persist()
        labels = KMeans(k, random_state=0).fit(rows).labels_
        labelled = dd.from_dask_array(da.hstack([rows, labels[:, None]]), columns=[*frame.columns, "cluster"])
        labelled.astype({"cluster": "int32"}).to_parquet(out, write_index=False)


def spark(source: str, out: str, k: int) -> None:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.ml.clustering import KMeans
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    settings = {
        "driver.bindAddress": "127.0.0.1",
        "driver.host": "127.0.0.1",
        "ui.enabled": "false",
        "driver.memory": "8g",
    }
    builder = SparkSession.builder.master("local[*]").config(map={f"spark.{key}": x for key, x in settings.items()})
    frame = builder.getOrCreate().read.parquet(source)
    frame = VectorAssembler(inputCols=frame.columns, outputCol="features").transform(frame)
    KMeans(k=k, seed=0, predictionCol="cluster").fit(frame).transform(frame).drop("features").write.parquet(out)
