from daskclust.cli.console import report_failure, set_up_logging


def test_a_storage_error_is_reported_without_its_signed_url(capsys):
    set_up_logging(quiet=False, log_format="text")
    report_failure("403, url='https://host/bucket/a.parquet?X-Signature=secret' was refused")
    assert capsys.readouterr().err == "Error: 403, url='https://host/bucket/a.parquet was refused\n"
