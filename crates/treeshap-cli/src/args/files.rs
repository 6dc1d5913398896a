//! How to read data files where their content does not settle it.

use treeshap_explain::{DecimalMark, EmptyRows, FileOptions, Roles};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Data files")]
pub struct FileArgs {
    /// Columns that are not features, for a model that takes its columns by position
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    ignore: Vec<String>,
    /// The column of each row's offset on the raw scale (base_margin, init_score or baseline), or one
    /// for each output
    #[arg(long = "offset", value_name = "COLUMN", value_delimiter = ',')]
    offsets: Vec<String>,
    /// The character between cells, or "tab" [default: found from the header]
    #[arg(long, value_name = "CHAR", value_parser = parse_separator)]
    separator: Option<u8>,
    /// The decimal mark [default: found from the numbers]
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalArg>,
    /// Whether the first row is a header; without one, columns go by position
    #[arg(long, value_name = "yes|no", hide_possible_values = true, value_parser = clap::builder::BoolishValueParser::new())]
    header: Option<bool>,
    /// What a row of bare separators between data rows is
    #[arg(long, value_name = "WHAT")]
    empty_rows: Option<EmptyRowsArg>,
    /// A last row that looks like a spreadsheet's totals is data
    #[arg(long)]
    no_totals: bool,
    /// A key that a JSON line leaves out is a missing value
    #[arg(long)]
    sparse: bool,
    /// Category cells hold the model's codes, not its labels
    #[arg(long)]
    codes: bool,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum DecimalArg {
    Point,
    Comma,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum EmptyRowsArg {
    /// Padding
    Skip,
    /// A row in which every value is missing
    Missing,
}

fn parse_separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("expected one ASCII character, or \"tab\""),
    }
}

impl FileArgs {
    pub fn options(&self) -> FileOptions {
        FileOptions {
            separator: self.separator,
            decimal: self.decimal.map(|mark| match mark {
                DecimalArg::Point => DecimalMark::Point,
                DecimalArg::Comma => DecimalMark::Comma,
            }),
            header: self.header,
            empty_rows: self.empty_rows.map(|what| match what {
                EmptyRowsArg::Skip => EmptyRows::Skip,
                EmptyRowsArg::Missing => EmptyRows::Missing,
            }),
            no_totals: self.no_totals,
            sparse: self.sparse,
        }
    }

    /// The first option that was given of those that only a CSV file takes.
    pub fn first_csv_option(&self) -> Option<&'static str> {
        let options = [
            ("--separator", self.separator.is_some()),
            ("--decimal", self.decimal.is_some()),
            ("--header", self.header.is_some()),
            ("--empty-rows", self.empty_rows.is_some()),
            ("--no-totals", self.no_totals),
        ];
        options.into_iter().find(|&(_, is_given)| is_given).map(|(option, _)| option)
    }

    /// `others`, with the roles that these options and `ids` give.
    pub fn roles(&self, ids: &[String], others: Roles) -> Roles {
        Roles {
            ids: ids.into(),
            offsets: self.offsets.clone(),
            ignore: self.ignore.clone(),
            hold_codes: self.codes,
            ..others
        }
    }
}
