"""A round of usual work with pyarrow, and so with the AWS SDK for C++."""

import os
import unittest

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow import fs


class Datasets(unittest.TestCase):
    def test_a_partitioned_dataset_is_written_replaced_queried_and_deleted(self):
        files = fs.S3FileSystem(
            endpoint_override=os.environ["AWS_ENDPOINT_URL"],
            region="us-east-1",
            allow_bucket_creation=True,
            allow_bucket_deletion=True,
        )
        files.create_dir("arrow/sales")
        layout = {"filesystem": files, "format": "parquet"}
        for count in [30, 3000]:
            shops = [["north", "south side", "ünï"][row % 3] for row in range(count)]
            table = pa.table({"id": range(count), "shop": shops})
            ds.write_dataset(
                table,
                "arrow/sales",
                partitioning=["shop"],
                partitioning_flavor="hive",
                existing_data_behavior="delete_matching",
                **layout,
            )
        dataset = ds.dataset("arrow/sales", partitioning="hive", **layout)
        self.assertEqual(dataset.to_table().sort_by("id"), table)
        self.assertEqual(dataset.count_rows(filter=ds.field("shop") == "south side"), 1000)

        large = os.urandom(21 << 20)
        with files.open_output_stream("arrow/large") as output:
            output.write(large)
        files.move("arrow/large", "arrow/moved")
        self.assertEqual(files.open_input_file("arrow/moved").read_at(100, 15 << 20), large[15 << 20 :][:100])
        files.delete_dir_contents("arrow")
        files.delete_dir("arrow")
        self.assertEqual(files.get_file_info("arrow").type, fs.FileType.NotFound)
