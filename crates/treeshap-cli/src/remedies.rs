//! The option that each of the library's remedies is here.

use treeshap_explain::Remedy;

pub fn option(remedy: Remedy) -> Option<&'static str> {
    Some(match remedy {
        Remedy::Adverse => "--adverse high or --adverse low",
        Remedy::Background => "--background",
        Remedy::BaseMargin => "--base-margin",
        Remedy::Categories => r#"--categories FILE, as in {"feature": ["a", "b"]}"#,
        Remedy::Codes => "--codes",
        Remedy::Cost => "--cost FEATURE=N",
        Remedy::Cutoff => "--cutoff",
        Remedy::DecimalComma => "--decimal comma",
        Remedy::DecimalPoint => "--decimal point",
        Remedy::EmptyRows => "--empty-rows skip or --empty-rows missing",
        Remedy::FeatureNames => "--feature-names",
        Remedy::Grid => "--points or --grid",
        Remedy::Groups => "--groups",
        Remedy::Header => "--header yes or --header no",
        Remedy::Ignore => "--ignore",
        Remedy::InteractionMeans => "treeshap interactions",
        Remedy::Known => "--known",
        Remedy::LabelColumns => "--label-columns",
        Remedy::Labels => "--label",
        Remedy::NoTotals => "--no-totals",
        Remedy::Match | Remedy::MatchInstead => "--match",
        Remedy::NoHeader => "--header no",
        Remedy::Offsets => "--offset",
        Remedy::Output => "--class",
        Remedy::ProbabilityScale => "--scale probability --background FILE",
        Remedy::References => "--background",
        Remedy::Rescale => "--rescale",
        Remedy::ResponseScale => "--scale response",
        Remedy::Separator => "--separator",
        Remedy::Sparse => "--sparse",
        Remedy::Top => "--top",
        Remedy::TreeIg => "--method ig",
    })
}
