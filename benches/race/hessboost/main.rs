//! Serves `race.py`: `hessboost-peer MODEL ROWS WIDTH path|interactions OUT`.
//!
//! For each number of rows on its input it explains that many, leaves the result in OUT as `f32`,
//! and prints the seconds that the call took.

use std::time::Instant;

use hessboost::model::ModelFormat;
use hessboost::prelude::*;

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let [model, rows, width, method, out]: [String; 5] =
        std::env::args().skip(1).collect::<Vec<_>>().try_into().map_err(|_| "five arguments")?;
    let format =
        if model.ends_with(".txt") { ModelFormat::LightgbmText } else { ModelFormat::XgboostJson };
    let model = BoostedModel::load(model, format)?;
    let width = width.parse::<usize>()?;
    let bytes = std::fs::read(rows)?;
    let rows: Vec<_> = bytes.as_chunks().0.iter().map(|&it| f64::from_le_bytes(it) as f32).collect();
    println!("ready");
    for line in std::io::stdin().lines() {
        let count: usize = line?.parse()?;
        let start = Instant::now();
        let data = DMatrix::from_dense(&rows[..count * width], count, width)?;
        let values = match &*method {
            "path" => model.predict_contribs(&data, Iterations::Best)?.into_vec(),
            _ => model.predict_interactions(&data, Iterations::Best)?.into_vec(),
        };
        let seconds = start.elapsed().as_secs_f64();
        std::fs::write(&out, values.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>())?;
        println!("{seconds}");
    }
    Ok(())
}
