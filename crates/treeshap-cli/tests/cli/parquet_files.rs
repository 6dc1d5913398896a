//! Parquet, in and out.

use std::fs::File;
use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::*;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::Sandbox;

fn write_rows(sandbox: &Sandbox, housing: ArrayRef) {
    let columns: [(&str, ArrayRef); 7] = [
        ("key", Arc::new(Int64Array::from(vec![i64::MAX, 2]))),
        ("housing", housing),
        ("income", Arc::new(Int32Array::from(vec![Some(49_400), None]))),
        (
            "debt_ratio",
            Arc::new(Decimal128Array::from(vec![33, 24]).with_precision_and_scale(5, 2).unwrap()),
        ),
        ("utilization", Arc::new(Float32Array::from(vec![0.51, f32::NAN]))),
        ("late_payments", Arc::new(BooleanArray::from(vec![true, false]))),
        ("years_employed", Arc::new(NullArray::new(2))),
    ];
    let batch = RecordBatch::try_from_iter_with_nullable(
        columns.map(|(name, column)| (name, column, true)),
    )
    .unwrap();
    let mut writer = ArrowWriter::try_new(
        File::create(sandbox.path("rows.parquet")).unwrap(),
        batch.schema(),
        None,
    )
    .unwrap();
    writer.write(&batch).and_then(|()| writer.close()).unwrap();
}

#[test]
fn every_type_reaches_the_model_as_it_does_from_csv() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", "income,debt_ratio,utilization,late_payments,years_employed,housing\n49400,0.33,0.51,1,,other\n,0.24,,0,,\n");
    let wanted = sandbox.ok("treeshap explain $credit rows.csv --background rows.csv");
    let labels = [Some("other"), None];
    for housing in [
        Arc::new(StringArray::from_iter(labels)) as ArrayRef,
        Arc::new(DictionaryArray::<Int8Type>::from_iter(labels)),
    ] {
        write_rows(&sandbox, housing);
        assert_eq!(
            sandbox.ok("cat rows.parquet | treeshap explain $credit - --background rows.parquet"),
            wanted
        );
    }
    sandbox.says(
        1,
        "head -c 900 rows.parquet > cut.parquet; treeshap explain $credit cut.parquet",
        &["cut.parquet", "Parquet"],
    );
}

#[test]
fn ids_of_every_type_are_spelt_as_people_write_them() {
    let noon = 1_688_212_800_000;
    let ids: [(ArrayRef, &str); 8] = [
        (Arc::new(Date32Array::from(vec![19_539])), "2023-07-01"),
        (Arc::new(TimestampMillisecondArray::from(vec![noon + 250])), "2023-07-01T12:00:00.25"),
        (
            Arc::new(TimestampMillisecondArray::from(vec![noon]).with_timezone("Europe/Paris")),
            "2023-07-01T14:00:00+02:00",
        ),
        (Arc::new(Time64MicrosecondArray::from(vec![3_723_000_000])), "01:02:03"),
        (Arc::new(DurationSecondArray::from(vec![90])), "PT90S"),
        (Arc::new(BinaryArray::from_vec(vec![b"abc"])), "abc"),
        (Arc::new(StringViewArray::from(vec!["abc"])), "abc"),
        (Arc::new(UInt64Array::from(vec![u64::MAX])), "18446744073709551615"),
    ];
    let sandbox = Sandbox::new();
    for (id, wanted) in ids {
        let one: ArrayRef = Arc::new(UInt8Array::from(vec![1]));
        let features = ["income", "debt_ratio", "utilization", "late_payments", "years_employed"];
        let mut columns = features.map(|name| (name, one.clone())).to_vec();
        columns.extend([
            ("housing", Arc::new(StringArray::from(vec!["own"])) as ArrayRef),
            ("key", id),
        ]);
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let file = File::create(sandbox.path("rows.parquet")).unwrap();
        let mut writer = ArrowWriter::try_new(file, batch.schema(), None).unwrap();
        writer.write(&batch).and_then(|()| writer.close()).unwrap();
        let found = sandbox.ok("treeshap predict $credit rows.parquet --id key");
        assert!(found.replace(' ', "T").contains(wanted), "{wanted} is not in {found}");
    }
}

#[test]
fn the_output_has_typed_columns() {
    let sandbox = Sandbox::new();
    write_rows(&sandbox, Arc::new(StringArray::from(vec!["own", "rent"])));
    let records = sandbox.records("treeshap explain $credit rows.parquet");
    sandbox.ok("treeshap explain $credit rows.parquet --id key -o out.parquet");
    let reader =
        ParquetRecordBatchReaderBuilder::try_new(File::open(sandbox.path("out.parquet")).unwrap());
    let batch = reader.unwrap().build().unwrap().next().unwrap().unwrap();
    assert_eq!(batch["key"].as_ref(), &Int64Array::from(vec![i64::MAX, 2]) as &dyn Array);
    let wanted =
        Float64Array::from_iter(records.iter().map(|record| record["values"]["income"].as_f64()));
    assert_eq!(batch["income"].as_ref(), &wanted as &dyn Array);
}

#[test]
fn one_awkward_table_gives_one_answer_and_one_pin_in_every_format() {
    let sandbox = Sandbox::new();
    sandbox.ok("cp fixtures/awkward/* .");
    let expected: serde_json::Value = sandbox.read("expected.json").parse().unwrap();
    let wanted: Vec<Vec<f64>> = serde_json::from_value(expected["values"].clone()).unwrap();
    let pin = |rows| format!("treeshap pin model.txt --background {rows} --match version -o p.pin");
    let fingerprint = sandbox.ok(&pin("rows.csv"));
    for rows in ["rows.parquet", "rows.jsonl", "rows.csv"] {
        let records = sandbox.records(&format!("treeshap explain p.pin {rows}"));
        let names = ["Net_income", "loan.grade", "größe", "is_new"];
        let values = records.iter().flat_map(|record| names.map(|name| &record["values"][name]));
        crate::assert_near(values, &wanted.concat(), 1e-9);
        assert_eq!(sandbox.ok(&pin(rows)), fingerprint, "{rows}");
    }
}
