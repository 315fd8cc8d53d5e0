//! Computes a chart's default values and versions from its files and those of its subcharts.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::ChartDefaults;
use super::archive::{self, Allowance};
use super::error::BadChart;
use super::fetch::Loaded;
use super::limits::Limits;
use super::metadata::{self, MAX_DEPENDENCIES, MAX_DEPTH, Metadata, Subchart};
use super::schema;
use super::versions::fits;
use crate::scan::paths::file_name;
use crate::survey::deployment::merge_values;
use crate::survey::{Files, Tree};
use crate::text::{decode_text, yaml};

/// Aliases of subcharts and of YAML nodes multiply, so the values of a whole chart are bounded. The
/// measure is their size as JSON.
const MAX_VALUES_BYTES: usize = 8 << 20;

/// A chart and its subcharts, without their templates.
pub struct Outline {
    pub metadata: Metadata,
    values_file: Option<Arc<[u8]>>,
    subcharts: Vec<Outline>,
    /// For each schema of the chart and its subcharts, whether it is self-contained.
    schemas: Vec<bool>,
}

pub fn of(chart: Loaded, limits: Limits) -> Result<ChartDefaults, BadChart> {
    let mut allowance = Allowance::new(limits);
    let outline = match chart {
        Loaded::Archive(packed) => Outline::of_archive(&packed, &mut allowance, 0)?,
        Loaded::Folder(files) => Outline::of_files(&files, &mut allowance, 0)?,
    };
    let mut versions = Vec::new();
    outline.add_versions(&mut versions);
    let values = outline.values(&mut Room {
        charts: MAX_DEPENDENCIES,
        bytes: MAX_VALUES_BYTES,
    })?;
    Ok(ChartDefaults {
        values,
        versions,
        app_version: outline.metadata.app_version,
        sources: outline.metadata.sources,
        has_self_contained_schemas: !outline.schemas.is_empty()
            && !outline.schemas.contains(&false),
    })
}

/// How many more charts, and how many more bytes of values, may be read.
struct Room {
    charts: usize,
    bytes: usize,
}

impl Outline {
    /// Checks the whole archive, and those within it. `depth` is 0 for a chart that is no subchart.
    pub fn of_archive(
        packed: &[u8],
        allowance: &mut Allowance,
        depth: usize,
    ) -> Result<Self, BadChart> {
        let is_needed = |path: &str| {
            let name = file_name(path);
            matches!(name, "Chart.yaml" | "requirements.yaml" | "values.yaml")
                || name.ends_with(".tgz")
                || name.ends_with(schema::FILE_NAME)
        };
        let files = archive::unpack(packed, allowance, is_needed)?;
        Self::of_files(&files, allowance, depth)
    }

    fn of_files(files: &Files, allowance: &mut Allowance, depth: usize) -> Result<Self, BadChart> {
        let found = metadata::subcharts(files);
        if depth > MAX_DEPTH || found.len() > MAX_DEPENDENCIES {
            return Err(BadChart::TooManySubcharts);
        }
        let mut subcharts = Vec::new();
        for subchart in found {
            subcharts.push(match subchart {
                Subchart::Packed { content, .. } => {
                    Self::of_archive(&content, allowance, depth + 1)?
                }
                Subchart::Unpacked { folder } => {
                    let files = metadata::files_within(files, &folder);
                    Self::of_files(&files, allowance, depth + 1)?
                }
            });
        }
        let mut schemas: Vec<bool> = subcharts
            .iter()
            .flat_map(|subchart| subchart.schemas.clone())
            .collect();
        for (path, content) in &files.0 {
            if path.ends_with(schema::FILE_NAME) {
                schemas.push(schema::is_self_contained(content));
            }
        }
        Ok(Self {
            schemas,
            metadata: Metadata::of(files)?,
            values_file: files.read("values.yaml"),
            subcharts,
        })
    }

    fn add_versions(&self, versions: &mut Vec<String>) {
        for version in [&self.metadata.app_version, &self.metadata.version] {
            if !version.is_empty() && !versions.contains(version) {
                versions.push(version.clone());
            }
        }
        for subchart in &self.subcharts {
            subchart.add_versions(versions);
        }
    }

    fn values(&self, room: &mut Room) -> Result<Value, BadChart> {
        let charts_left = room.charts.checked_sub(1);
        room.charts = charts_left.ok_or(BadChart::TooManySubcharts)?;
        let mut of_subcharts = Map::new();
        for subchart in &self.subcharts {
            for key in self.keys_for(&subchart.metadata) {
                of_subcharts.insert(key.into(), subchart.values(room)?);
            }
        }
        let mut values = Value::Object(of_subcharts);
        self.merge_own_values(&mut values, room)?;
        Ok(values)
    }

    /// The keys under which a subchart finds its values: one for each dependency that it fulfils,
    /// or else its name.
    fn keys_for<'a>(&'a self, subchart: &'a Metadata) -> Vec<&'a str> {
        let mut keys = Vec::new();
        for dependency in &self.metadata.dependencies {
            if dependency.name == subchart.name && fits(&dependency.version, &subchart.version) {
                keys.push(match dependency.alias.as_str() {
                    "" => dependency.name.as_str(),
                    alias => alias,
                });
            }
        }
        if keys.is_empty() {
            keys.push(&subchart.name);
        }
        keys
    }

    fn merge_own_values(&self, values: &mut Value, room: &mut Room) -> Result<(), BadChart> {
        let Some(file) = &self.values_file else {
            return Ok(());
        };
        let bad_yaml = |cause| BadChart::BadYaml {
            path: "values.yaml",
            cause,
        };
        let text = decode_text(file);
        let documents = yaml::parse(&text).map_err(|cause| bad_yaml(cause.into()))?;
        let roots = documents.iter().map(|document| document.root());
        for root in roots.filter(|root| root.is_map()) {
            let own = root.to_value().map_err(|cause| bad_yaml(cause.into()))?;
            let bytes_left = room.bytes.checked_sub(own.to_string().len());
            room.bytes = bytes_left.ok_or(BadChart::TooManyValues(MAX_VALUES_BYTES))?;
            merge_values(values, &own);
        }
        Ok(())
    }
}
