[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "aide-$name"
version = "0.1.0"
description = "A plugin for Fusion AIDE."
readme = "README.md"
requires-python = ">=3.14"
dependencies = ["fusion-aide>=$platform"]

[project.optional-dependencies]
test = ["pytest"]

[project.entry-points.aide]
$name = "$module"

[tool.pytest.ini_options]
addopts = "-p aide.testing.fixtures"
