"""A command's help in groups, with the few options that most people need first."""

import click

from daskclust.methods.registry import METHODS

GROUPS = {
    "Most people need only these": "out n_clusters columns exclude where method text_column overwrite help",
    "The output": "keep_columns partition_by names totals title label_column distance_column report",
    "The clusters": "k_min k_max min_cluster_size coarse fine keep_numbers max_iter forgetting",
    "The features": "scale missing metric column_weights weight_column",
    "For one method": " ".join(flag.parameter for method in METHODS.values() for flag in method.flags),
}
THE_REST = "Running"


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {own.name: record for own in self.get_params(ctx) if (record := own.get_help_record(ctx))}
        for title, names in (*GROUPS.items(), (THE_REST, " ".join(filter(None, records)))):
            if rows := [records.pop(name) for name in names.split() if name in records]:
                with formatter.section(title):
                    formatter.write_dl(rows)
