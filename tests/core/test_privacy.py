import pytest
from lastgood.core.routing.privacy import Anonymiser

from ..support import documents


def mirrored_target(target, **policy):
    return Anonymiser(documents.policy(**policy)).request("GET", target, {}, b"").target


@pytest.mark.parametrize(
    "name",
    ["key", "api_key", "apiKey", "APIKEY", "access%5Ftoken", "tokenId", "sig", "X-Amz-Signature"],
)
def test_a_credential_in_the_query_is_not_mirrored(name):
    assert mirrored_target(f"/a?{name}=secret&n=1") == "/a?n=1"


@pytest.mark.parametrize("name", ["max_tokens", "keyword", "author", "language_code"])
def test_a_parameter_that_only_resembles_one_is(name):
    assert mirrored_target(f"/a?{name}=1") == f"/a?{name}=1"


def test_a_policy_can_vouch_for_a_parameter():
    assert mirrored_target("/a?sort_key=1", mirror_query=["sort_key"]) == "/a?sort_key=1"
