"""The events that OpenLineage's file transport wrote."""

import json

import attrs

PROVIDER = "airflow.providers.openlineage"


def read_events(path):
    """Each dataset's facets are checked against the client's own classes."""
    events = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    for dataset in (one for event in events for one in (*event.get("inputs", ()), *event.get("outputs", ()))):
        for kind in ("facets", "inputFacets", "outputFacets"):
            for key, facet in dataset.get(kind, {}).items():
                _validate(kind, key, facet)
    return events


def _validate(kind, key, facet):
    import msgspec
    from openlineage.client import facet_v2 as facets

    model = {
        ("facets", "schema"): facets.schema_dataset.SchemaDatasetFacet,
        ("facets", "symlinks"): facets.symlinks_dataset.SymlinksDatasetFacet,
        ("inputFacets", "dataQualityAssertions"): (
            facets.data_quality_assertions_dataset.DataQualityAssertionsDatasetFacet
        ),
        ("inputFacets", "dataQualityMetrics"): (
            facets.data_quality_metrics_input_dataset.DataQualityMetricsInputDatasetFacet
        ),
        ("outputFacets", "outputStatistics"): (
            facets.output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet
        ),
    }[kind, key]
    assert facet["_schemaURL"] == model._get_schema()
    fields = attrs.fields_dict(attrs.resolve_types(model))
    for name, value in facet.items():
        msgspec.convert(value, fields[name].type)


def ending(events, task_id):
    """The last event that ends a run of the task."""
    own = [event for event in events if event["job"]["name"].endswith(f".{task_id}")]
    return next((event for event in reversed(own) if event["eventType"] in ("COMPLETE", "FAIL")), None)


def names(datasets):
    return [(dataset["namespace"], dataset["name"]) for dataset in datasets]


def asserted(dataset):
    facet = dataset.get("inputFacets", {}).get("dataQualityAssertions", {"assertions": []})
    return {one["assertion"]: one["success"] for one in facet["assertions"]}


def rows(dataset):
    return dataset.get("inputFacets", {}).get("dataQualityMetrics", {}).get("rowCount")


def columns(dataset):
    return {field["name"]: field["type"] for field in dataset["facets"]["schema"]["fields"]}
