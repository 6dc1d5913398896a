//! The builder's entry for symmetric trees gives what its entry for any tree gives.

use treeshap_core::*;

const N_OUTPUTS: usize = 2;

fn builder() -> EnsembleBuilder {
    EnsembleBuilder::new(Schema::new(Width::Exactly(4)), vec![0.0; N_OUTPUTS])
}

/// Bit `d` of `right_first` turns the level at depth `d` round.
fn symmetric(depth: usize, right_first: usize) -> SymmetricTree {
    let level = |at: usize| SymmetricLevel {
        split: Split::at_most(at, at as f64, [0, 0]),
        right_first: right_first >> at & 1 == 1,
    };
    SymmetricTree {
        outputs: Outputs::All,
        levels: (0..depth).map(level).collect(),
        values: (0..N_OUTPUTS << depth).map(|place| place as f64).collect(),
        covers: Some((1..=1 << depth).map(f64::from).collect()),
    }
}

fn node_by_node(tree: &SymmetricTree) -> TreeBuilder {
    let mut draft = TreeBuilder::new(tree.outputs);
    for (depth, level) in tree.levels.iter().enumerate() {
        for node in (1 << depth) - 1..(2 << depth) - 1 {
            let mut children = [2 * node + 1, 2 * node + 2];
            if level.right_first {
                children.reverse();
            }
            draft.split(Split { children, ..level.split.clone() }, None);
        }
    }
    for (leaf, values) in tree.values.chunks(N_OUTPUTS).enumerate() {
        draft.leaf(values.iter().copied(), tree.covers.as_ref().map(|covers| covers[leaf]));
    }
    draft
}

#[test]
fn every_small_shape_gives_the_same_tree() {
    for depth in 0..=4 {
        for right_first in 0..1 << depth {
            let covered = symmetric(depth, right_first);
            for tree in [SymmetricTree { covers: None, ..covered.clone() }, covered] {
                assert_eq!(
                    builder().add_symmetric_tree(&tree).unwrap(),
                    builder().add_tree(&node_by_node(&tree)).unwrap()
                );
            }
        }
    }
}

#[test]
fn a_fault_gives_the_same_error() {
    let faults: [fn(&mut SymmetricTree); 6] = [
        |tree| tree.outputs = Outputs::One(N_OUTPUTS),
        |tree| tree.levels[1].split.feature = 4,
        |tree| tree.levels[1].split.test = Test::AtMost(f64::NAN),
        |tree| {
            tree.levels[1].split.feature = 0;
            tree.levels[1].split.test = Test::OneOf([1].into_iter().collect());
        },
        |tree| tree.values[5] = f64::INFINITY,
        |tree| tree.covers.as_mut().unwrap()[6] = -1.0,
    ];
    for spoil in faults {
        let mut tree = symmetric(3, 0b110);
        spoil(&mut tree);
        assert_eq!(
            builder().add_symmetric_tree(&tree).unwrap_err().to_string(),
            builder().add_tree(&node_by_node(&tree)).unwrap_err().to_string()
        );
    }
}

#[test]
fn leaves_that_do_not_fill_the_levels_are_refused() {
    let faults: [fn(&mut SymmetricTree); 4] = [
        |tree| tree.values.clear(),
        |tree| tree.values.push(0.0),
        |tree| tree.covers = Some(vec![1.0]),
        |tree| tree.levels.resize(70, tree.levels[0].clone()),
    ];
    for spoil in faults {
        let mut tree = symmetric(3, 0);
        spoil(&mut tree);
        let error = builder().add_symmetric_tree(&tree).unwrap_err();
        assert!(matches!(error, ModelError::SymmetricLeaves { tree: 0, .. }), "{error}");
    }
}
