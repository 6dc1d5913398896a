//! Explains a model in WebAssembly, with no imports and no binding generator.
//!
//! Bytes cross in one buffer. The host asks for room, writes its input there and makes a call, which
//! leaves a JSON reply in the input's place. `explainer.mjs` is that host.

// The lint counts an exported name as unsafe. There is no unsafe block here.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::error::Error;

use serde::Deserialize;
use serde_json::{Value, json};
use treeshap_core::ndarray::{Array2, Array3, Axis};
use treeshap_core::oracle::Game;
use treeshap_core::{Background, Codebook, Ensemble, Explainer, SimdLevel, TreeShap};
use treeshap_ig::{IgOptions, TreeIg};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = RefCell::default();
    static MODEL: RefCell<Option<Ensemble>> = RefCell::default();
}

/// Gives the buffer this length, and returns its address.
#[unsafe(no_mangle)]
pub extern "C" fn buffer(length: usize) -> *mut u8 {
    BUFFER.with_borrow_mut(|buffer| {
        buffer.resize(length, 0);
        buffer.as_mut_ptr()
    })
}

/// Loads the model file that is in the buffer. Returns the length of the reply.
#[unsafe(no_mangle)]
pub extern "C" fn load() -> usize {
    reply(|file| {
        MODEL.set(Some(treeshap_io::from_bytes(file)?));
        Ok(json!({"simd": SimdLevel::default().to_string()}))
    })
}

/// Answers the JSON request that is in the buffer. Returns the length of the reply.
#[unsafe(no_mangle)]
pub extern "C" fn explain() -> usize {
    reply(|request| {
        let request: Request = serde_json::from_slice(request)?;
        let model = MODEL.with_borrow(Clone::clone).ok_or("no model is loaded")?;
        let rows = encode(&model, &request.rows)?;
        let background = encode(&model, &request.background)?;
        let values = if request.brute_force {
            by_brute_force(&model, request.method, &rows, &background)?
        } else {
            by_kernel(&model, request.method, &rows, &background)?
        };
        Ok(json!({
            "values": Vec::from_iter(values),
            "predictions": Vec::from_iter(model.predict_raw(rows.view())?),
        }))
    })
}

fn reply(answer: impl FnOnce(&[u8]) -> Result<Value>) -> usize {
    BUFFER.with_borrow_mut(|buffer| {
        let reply = answer(buffer).unwrap_or_else(|error| json!({"error": error.to_string()}));
        *buffer = reply.to_string().into_bytes();
        buffer.len()
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    method: Method,
    /// Cells as a CSV file has them, in the model's order.
    rows: Vec<Vec<String>>,
    #[serde(default)]
    background: Vec<Vec<String>>,
    /// Whether to use the slow oracles, which check the kernels.
    #[serde(default)]
    brute_force: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Method {
    Path,
    Interventional,
    Ig,
}

fn encode(model: &Ensemble, rows: &[Vec<String>]) -> Result<Array2<f64>> {
    let n_features = model.n_features();
    if let Some(row) = rows.iter().position(|row| row.len() != n_features) {
        return Err(format!("row {row} should have {n_features} cells").into());
    }
    let mut numbers = Array2::zeros((rows.len(), n_features));
    for (feature, column) in numbers.columns_mut().into_iter().enumerate() {
        let book = Codebook::new(model.schema().feature(feature));
        for (row, number) in rows.iter().zip(column) {
            let cell = &row[feature];
            let encoded = match (book.find_text(cell), cell.parse()) {
                (Some(label), _) => label,
                (None, Ok(parsed)) => book.number(parsed)?,
                (None, Err(_)) if cell.is_empty() => book.null()?,
                (None, Err(_)) => book.text(cell)?,
            };
            *number = encoded.value;
        }
    }
    Ok(numbers)
}

/// Rows by features by outputs.
fn by_kernel(
    model: &Ensemble,
    method: Method,
    rows: &Array2<f64>,
    background: &Array2<f64>,
) -> Result<Array3<f64>> {
    let background = || Background::new(background.view());
    let explanation = match method {
        Method::Path => TreeShap::path_dependent(model)?.explain(rows.view())?,
        Method::Interventional => {
            TreeShap::interventional(model, &background()?)?.explain(rows.view())?
        }
        Method::Ig => TreeIg::new(model, &background()?)?.explain(rows.view())?,
    };
    Ok(explanation.values)
}

fn by_brute_force(
    model: &Ensemble,
    method: Method,
    rows: &Array2<f64>,
    background: &Array2<f64>,
) -> Result<Array3<f64>> {
    let mut all_values = Array3::zeros((rows.nrows(), model.n_features(), model.n_outputs()));
    for (row, mut values) in rows.rows().into_iter().zip(all_values.axis_iter_mut(Axis(0))) {
        let row = row.to_vec();
        match method {
            Method::Path => values += &Game::new(model, &row, None)?.coalitions()?.shapley_values(),
            Method::Interventional => {
                let game = Game::new(model, &row, Some(&Background::new(background.view())?))?;
                values += &game.coalitions()?.shapley_values();
            }
            Method::Ig => {
                let options = IgOptions::default();
                for baseline in background.rows() {
                    let baseline = baseline.to_vec();
                    values +=
                        &treeshap_ig::oracle::attribute(model, &baseline, &row, &options, 0.0)?;
                }
                values /= background.nrows() as f64;
            }
        }
    }
    Ok(all_values)
}
