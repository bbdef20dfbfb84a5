import unittest

from apus_tools.compare.report import Column, Figure, markdown, summary


class Reporting(unittest.TestCase):
    def test_ratios_are_against_each_workloads_best_peer_and_never_a_ceiling(self):
        columns = {
            "Apus": Column({"get": Figure(9000, 4096), "put": Figure(30, 10_000_000)}, peak_memory_mib=99.6),
            "Swift": Column({"get": Figure(450, 4096, errors=2), "put": Figure(40, 10_000_000)}),
            "MinIO": Column({"get": Figure(900, 4096), "put": Figure(20, 10_000_000)}),
            "nginx": Column({"get": Figure(12_000, 4096)}),
        }
        self.assertEqual(
            markdown(["get", "put", "never run"], columns).replace("\N{MULTIPLICATION SIGN}", "x"),
            "| Workload | Apus | Swift | MinIO | nginx | Apus to the best peer | Apus of the ceiling |\n"
            "| --- | ---: | ---: | ---: | ---: | ---: | ---: |\n"
            "| get, requests/s | 9,000 | 450 (2 errors) | 900 | 12,000 | 10.0x | 75% |\n"
            "| put, MB/s | 300 | 400 | 200 |  | 0.75x |  |\n"
            "\n"
            "- Apus: 0 errors, 100 MiB at peak.",
        )

    def test_ratios_are_taken_within_each_round(self):
        rates = {"Apus": [100, 300, 800], "Swift": [50, 10, 20], "MinIO": [10, 100, 100]}
        columns = {
            title: summary([Column({"get": Figure(rate, 4096, errors=rate == 20)}) for rate in each])
            for title, each in rates.items()
        }
        row = markdown(["get"], columns).replace("\N{MULTIPLICATION SIGN}", "x").splitlines()[2]
        self.assertEqual(row, "| get, requests/s | 300 | 20.0 (1 errors) | 100 | 3.00x (2.00 to 8.00) |")

    def test_a_store_that_failed_is_named(self):
        report = markdown(["get"], {"MinIO": Column(failure="did not open port 1\nits log")})
        self.assertEqual(report, "- MinIO FAILED: did not open port 1")
