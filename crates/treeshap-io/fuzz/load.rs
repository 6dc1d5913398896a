//! Any bytes either fail to load, or give a model that predicts and survives being saved.

#![no_main]

use treeshap_core::ndarray::Array2;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = treeshap_io::from_bytes(bytes) else { return };
    if model.n_features() < 1000 {
        let rows = Array2::from_shape_fn((2, model.n_features()), |(i, j)| (i * j) as f64);
        assert!(model.predict(rows.view()).is_ok());
    }
    assert!(treeshap_io::from_bytes(&treeshap_io::to_json(&model)).unwrap() == model);
});
