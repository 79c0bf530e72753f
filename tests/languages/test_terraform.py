"""Terraform: addresses, and the inputs and outputs of modules."""

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_reference_rows

FILES = {
    "main.tf": """\
variable "region" {
  default = "x"
}
locals {
  zone = "${var.region}a" # // => var.region
}
data "aws_ami" "base" {}
resource "aws_instance" "web" {
  ami    = data.aws_ami.base.id # // => aws_ami.base
  count  = local.zone == var.region ? 1 : 0 # // => local.zone var.region
  subnet = module.net[0].subnet_id # // => module.net output.subnet_id
  region = "y"
}
module "net" {
  source = "./modules/net"
  cidr   = [for web in aws_instance.web[*].id : web] # // => var.cidr aws_instance.web
}
""",
    "prod.tfvars": """\
region = "z" # // => var.region
""",
    "modules/net/main.tf": """\
variable "cidr" {}
output "subnet_id" {
  value = upper(var.cidr) # // => var.cidr
}
""",
    "examples/main.tf": 'module "root" {\n  source = "../"\n}\n',
    "outputs.tf": "",
    "unrelated/main.tf": """\
locals { copy = var.cidr }
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


def test_references_match_markers(session):
    assert {name: find_reference_rows(session, name) for name in EXPECTED_ROWS} == EXPECTED_ROWS


def test_outline_lists_definitions(session):
    rows = "outline('main.tf', depth=9)"
    assert session.evaluate_json(f"[(row.kind, row.qualified_name, row.end_line) for row in {rows}]") == [
        ["variable", "var.region", 3],
        ["variable", "local.zone", 5],
        ["object", "data.aws_ami.base", 7],
        ["object", "aws_instance.web", 13],
        ["module", "module.net", 17],
    ]


def test_module_in_the_root_directory_resolves(session):
    assert session.evaluate_json("[row.target for row in imports('examples/main.tf')]") == ["."]


def test_imports_resolve_to_files(session):
    assert session.evaluate_json("[row.target for row in imports('main.tf')]") == ["modules/net/main.tf"]
