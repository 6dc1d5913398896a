//! The fields of `onnx.proto` that decide a tree ensemble's predictions, under its names and numbers.
//!
//! Subgraphs are left out, so no message holds itself and nesting is bounded.

use prost::Message;

/// The element type of 32-bit floats.
pub(super) const FLOAT: i32 = 1;
const UINT8: i32 = 2;
/// The element type of 64-bit floats.
pub(super) const DOUBLE: i32 = 11;

#[derive(Message)]
pub(super) struct Model {
    #[prost(string, tag = "2")]
    pub producer_name: String,
    #[prost(string, tag = "3")]
    pub producer_version: String,
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub opset_import: Vec<OperatorSet>,
}

#[derive(Message)]
pub(super) struct OperatorSet {
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Message)]
pub(super) struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub node: Vec<Operator>,
    #[prost(message, repeated, tag = "5")]
    pub initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub output: Vec<ValueInfo>,
}

/// A node of the graph. Here, "node" is kept for those of trees.
#[derive(Message)]
pub(super) struct Operator {
    #[prost(string, repeated, tag = "1")]
    pub input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub output: Vec<String>,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attribute: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
}

#[derive(Message)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int64, tag = "3")]
    pub i: i64,
    #[prost(bytes = "vec", tag = "4")]
    pub s: Vec<u8>,
    #[prost(message, optional, boxed, tag = "5")]
    pub t: Option<Box<Tensor>>,
    #[prost(float, repeated, tag = "7")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = "8")]
    pub ints: Vec<i64>,
    #[prost(bytes = "vec", repeated, tag = "9")]
    pub strings: Vec<Vec<u8>>,
}

#[derive(Message)]
pub(super) struct Tensor {
    #[prost(uint64, repeated, tag = "1")]
    pub dims: Vec<u64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(float, repeated, tag = "4")]
    pub float_data: Vec<f32>,
    #[prost(int32, repeated, tag = "5")]
    pub int32_data: Vec<i32>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "vec", optional, tag = "9")]
    pub raw_data: Option<Vec<u8>>,
    #[prost(double, repeated, tag = "10")]
    pub double_data: Vec<f64>,
    /// 0 if the data is in this file.
    #[prost(int32, tag = "14")]
    pub data_location: i32,
}

#[derive(Message)]
pub(super) struct ValueInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub r#type: Option<Type>,
}

#[derive(Message)]
pub(super) struct Type {
    #[prost(message, optional, tag = "1")]
    pub tensor_type: Option<TensorType>,
}

#[derive(Message)]
pub(super) struct TensorType {
    #[prost(int32, tag = "1")]
    pub elem_type: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<Shape>,
}

#[derive(Message)]
pub(super) struct Shape {
    #[prost(message, repeated, tag = "1")]
    pub dim: Vec<Dimension>,
}

#[derive(Message)]
pub(super) struct Dimension {
    /// 0 if the size is left open.
    #[prost(int64, tag = "1")]
    pub dim_value: i64,
}

impl Tensor {
    /// Its elements, or what is wrong with it.
    pub fn numbers(&self) -> Result<Vec<f64>, String> {
        fn unpack<const BYTES: usize>(raw: &[u8], read: fn([u8; BYTES]) -> f64) -> Vec<f64> {
            raw.as_chunks().0.iter().copied().map(read).collect()
        }

        if self.data_location != 0 {
            return Err("its data is in another file; save the model without external data".into());
        }
        let numbers = match (self.data_type, &self.raw_data) {
            (FLOAT, Some(raw)) => unpack(raw, |bytes| f32::from_le_bytes(bytes).into()),
            (DOUBLE, Some(raw)) => unpack(raw, f64::from_le_bytes),
            (UINT8, Some(raw)) => unpack(raw, |[byte]| byte.into()),
            (FLOAT, None) => self.float_data.iter().copied().map(f64::from).collect(),
            (DOUBLE, None) => self.double_data.clone(),
            (UINT8, None) => self.int32_data.iter().copied().map(f64::from).collect(),
            (other, _) => {
                return Err(format!("its element type {other} is not float, double or uint8"));
            }
        };
        let declared = self.dims.iter().fold(1, |size: u64, &dim| size.saturating_mul(dim));
        if declared != numbers.len() as u64 {
            return Err(format!("it has {} elements, but declares {declared}", numbers.len()));
        }
        Ok(numbers)
    }
}
