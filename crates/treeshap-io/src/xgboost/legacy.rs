//! XGBoost's legacy binary format, the default before 2.1, as the [`Document`] of a later file.
//!
//! It is the library's structs as they lie in memory, little-endian. The unused parts of each fixed
//! block are not always zero, and before 1.1 there is no magic number.

use std::borrow::Borrow;

use treeshap_core::EnsembleBuilder;

use super::document::{
    Attributes, Booster, Count, Document, Learner, LearnerParam, Model, ModelParam, Objective,
    StoredTree, Tree, TreeParam,
};
use super::objective::Version;
use crate::encoding::{Flag, Single};
use crate::error::excerpt;
use crate::{Error, LoadOptions, Result};

const MAGIC: &[u8] = b"binf";

/// Every number in the file takes four bytes, apart from the lengths of strings and lists.
type Word = [u8; 4];

const HEADER_WORDS: usize = 34;
const BOOSTER_WORDS: usize = 40;
const TREE_WORDS: usize = 37;
const NODE_WORDS: usize = 5;
const STATISTICS_WORDS: usize = 4;

/// In a node's feature, the bit that sends missing values left.
const DEFAULT_LEFT: u32 = 1 << 31;

/// Whether a file that starts with these bytes is in this format.
pub(crate) fn is_legacy(start: &[u8]) -> bool {
    let booster = || {
        let mut reader = Reader(start);
        reader.block::<HEADER_WORDS>().ok()?;
        reader.string().ok()?;
        reader.string().ok()
    };
    start.starts_with(MAGIC) || matches!(booster(), Some(b"gbtree" | b"dart" | b"gblinear"))
}

pub(crate) fn build(bytes: &[u8], options: &LoadOptions) -> Result<EnsembleBuilder> {
    let mut reader = Reader(bytes.strip_prefix(MAGIC).unwrap_or(bytes));
    let header = reader.header().map_err(at("the header"))?;
    let objective = reader.text().map_err(at("the objective's name"))?;
    let booster = reader.booster(header.version)?;
    let mut attributes = Attributes::default();
    if header.has_attributes && booster.model.is_some() {
        attributes = reader.attributes().map_err(at("the attributes"))?;
    }
    // Before 1.0 settings for training may follow, which do not change predictions.

    let (major, minor) = header.version;
    let mut options = options.clone();
    if major == 0 {
        // These releases save the base score after the objective has made a margin of it.
        options.base_margin.get_or_insert(vec![header.base_score.into()]);
    }
    let learner = Learner {
        attributes,
        feature_names: Vec::new(),
        feature_types: Vec::new(),
        gradient_booster: booster,
        learner_model_param: header.params,
        objective: Objective { name: objective },
    };
    let document =
        Document { learner: Some(learner), version: vec![major, minor, 0], snapshot: None };
    let mut builder = super::build(document, &options)?;
    builder.origin.version = match major {
        0 => "before 1.0".into(),
        _ => format!("{major}.{minor}"),
    };
    Ok(builder)
}

struct Header {
    base_score: f32,
    params: LearnerParam,
    has_attributes: bool,
    /// Zeros before 1.0.
    version: Version,
}

/// A tree's part of the file. Unpacking one at a time keeps the arrays in the cache.
struct PackedTree<'a> {
    nodes: &'a [[Word; NODE_WORDS]],
    statistics: &'a [[Word; STATISTICS_WORDS]],
}

impl StoredTree for PackedTree<'_> {
    fn has_vector_leaves(&self) -> bool {
        false
    }

    fn arrays(&self) -> impl Borrow<Tree> {
        let nodes = || self.nodes.iter().map(PackedNode::new);
        let covers = self.statistics.iter().map(|&[_gain, cover, ..]| single(cover));
        Tree {
            tree_param: TreeParam {
                num_nodes: Count(self.nodes.len()),
                size_leaf_vector: Count(1),
            },
            left_children: nodes().map(|node| node.left).collect(),
            right_children: nodes().map(|node| node.right).collect(),
            split_indices: nodes().map(|node| node.feature.into()).collect(),
            split_conditions: nodes().map(|node| node.condition).collect(),
            default_left: nodes().map(|node| node.default_left).collect(),
            sum_hessian: Some(covers.collect()),
            ..Tree::default()
        }
    }
}

struct PackedNode {
    left: i32,
    right: i32,
    feature: u32,
    default_left: Flag,
    condition: Single,
}

impl PackedNode {
    fn new(&[_parent, left, right, feature, condition]: &[Word; NODE_WORDS]) -> Self {
        let left = i32::from_le_bytes(left);
        let feature = u32::from_le_bytes(feature);
        Self {
            left,
            // In a leaf, training may leave a mark of its own where the right child would be.
            right: if left == -1 { -1 } else { i32::from_le_bytes(right) },
            feature: feature & !DEFAULT_LEFT,
            default_left: Flag(feature & DEFAULT_LEFT != 0),
            condition: single(condition),
        }
    }
}

/// What is wrong, for [`at`] to say where.
type Cause = String;

fn at(place: &str) -> impl FnOnce(Cause) -> Error {
    move |cause| Error::damaged(format!("XGBoost binary, {place}"), cause)
}

fn count(word: Word) -> Count {
    Count(u32::from_le_bytes(word) as usize)
}

fn single(word: Word) -> Single {
    Single(f32::from_le_bytes(word))
}

/// The bytes that are yet to be read.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// The bytes of `n_items` items, if the file has that many left.
    fn take(&mut self, n_items: u64, item_bytes: usize) -> Result<&'a [u8], Cause> {
        let wanted = u128::from(n_items) * item_bytes as u128;
        let left = self.0.len();
        let taken = usize::try_from(wanted).ok().and_then(|wanted| self.0.split_off(..wanted));
        taken.ok_or_else(|| {
            format!("it needs {wanted} more bytes and {left} are left, so the file is cut short or damaged")
        })
    }

    fn blocks<const WORDS: usize>(&mut self, n_blocks: u64) -> Result<&'a [[Word; WORDS]], Cause> {
        let (words, _) = self.take(n_blocks, size_of::<[Word; WORDS]>())?.as_chunks();
        Ok(words.as_chunks().0)
    }

    fn block<const WORDS: usize>(&mut self) -> Result<[Word; WORDS], Cause> {
        Ok(self.blocks(1)?[0])
    }

    fn length(&mut self) -> Result<u64, Cause> {
        let [low, high] = self.block()?.map(u32::from_le_bytes);
        Ok(u64::from(high) << 32 | u64::from(low))
    }

    fn string(&mut self) -> Result<&'a [u8], Cause> {
        let length = self.length()?;
        self.take(length, 1)
    }

    fn text(&mut self) -> Result<String, Cause> {
        Ok(String::from_utf8_lossy(self.string()?).into_owned())
    }

    fn header(&mut self) -> Result<Header, Cause> {
        let [score, features, classes, attributes, _metrics, major, minor, targets, ..] =
            self.block::<HEADER_WORDS>()?;
        let base_score = f32::from_le_bytes(score);
        Ok(Header {
            base_score,
            params: LearnerParam {
                base_score: base_score.to_string(),
                num_feature: count(features),
                num_class: count(classes),
                num_target: count(targets),
            },
            has_attributes: attributes != [0; 4],
            version: (u32::from_le_bytes(major), u32::from_le_bytes(minor)),
        })
    }

    /// A booster that has no trees is left unread, for the conversion to refuse by its name.
    fn booster(&mut self, version: Version) -> Result<Booster<PackedTree<'a>>> {
        let name = self.text().map_err(at("the booster's name"))?;
        let mut booster = Booster { name, model: None, gbtree: None, weight_drop: None };
        if matches!(booster.name.as_str(), "gbtree" | "dart") {
            let model = self.model(version)?;
            if booster.name == "dart" && !model.tree_info.is_empty() {
                booster.weight_drop = Some(self.weights().map_err(at("DART's weights"))?);
            }
            booster.model = Some(model);
        }
        Ok(booster)
    }

    fn model(&mut self, version: Version) -> Result<Model<PackedTree<'a>>> {
        let [trees, parallel, ..] = self.block::<BOOSTER_WORDS>().map_err(at("the booster"))?;
        let params = ModelParam {
            num_trees: count(trees),
            // Earlier releases write 1, however many trees grew in parallel.
            num_parallel_tree: (version >= (1, 6)).then_some(count(parallel)),
        };
        let n_trees = params.num_trees.0;
        let mut trees = Vec::new();
        for index in 0..n_trees {
            let place = |cause| at(&format!("tree {index} of {n_trees}"))(cause);
            trees.push(self.tree().map_err(place)?);
        }
        let outputs = self.blocks(n_trees as u64).map_err(at("tree_info"))?;
        Ok(Model {
            gbtree_model_param: Some(params),
            trees: Some(trees),
            tree_info: outputs.iter().map(|&[output]| count(output).0).collect(),
            iteration_indptr: None,
            weight_drop: None,
            cats: None,
        })
    }

    fn tree(&mut self) -> Result<PackedTree<'a>, Cause> {
        let [roots, nodes, _deleted, _depth, _features, leaf_width, ..] =
            self.block::<TREE_WORDS>()?;
        let n_roots = count(roots).0;
        if n_roots != 1 {
            return Err(format!("it has {n_roots} roots, and should have one"));
        }
        let leaf_width = count(leaf_width).0;
        if leaf_width > 1 {
            return Err(format!("it has {leaf_width} values in a leaf, and should have one"));
        }
        let n_nodes = count(nodes).0 as u64;
        let nodes = self.blocks(n_nodes)?;
        let statistics = self.blocks(n_nodes)?;
        Ok(PackedTree { nodes, statistics })
    }

    fn weights(&mut self) -> Result<Vec<Single>, Cause> {
        let n_weights = self.length()?;
        Ok(self.blocks(n_weights)?.iter().map(|&[weight]| single(weight)).collect())
    }

    fn attributes(&mut self) -> Result<Attributes, Cause> {
        let mut attributes = Attributes::default();
        for _ in 0..self.length()? {
            let key = self.string()?;
            let value = self.text()?;
            match key {
                b"best_iteration" => {
                    let not_a_count =
                        |_| format!("best_iteration {} is not a count", excerpt(&value));
                    attributes.best_iteration = Some(Count(value.parse().map_err(not_a_count)?));
                }
                b"scikit_learn" => attributes.scikit_learn = Some(value),
                _ => {}
            }
        }
        Ok(attributes)
    }
}
