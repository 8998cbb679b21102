"""Two proofs of overlap that come from the fit itself, and need no linear program."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from lr_torch.solvers.exact.hessians.triangle import from_blocks
from lr_torch.solvers.unpenalised.design import DesignBlock
from lr_torch.solvers.unpenalised.information import Information
from lr_torch.solvers.unpenalised.separation.pairs import NULL, Pairs

_IN_DOUBT = 1e-6  # a rival class with more probability than this is probably not separated


def proves_overlap(point: Information, extent: Tensor) -> bool:
    """True only if no direction separates. It costs no pass over the rows.

    Take a v with v'Hv = 1 and margins m >= 0. No margin exceeds reach = 2 sum_j max|z_j| sqrt(H^-1_jj), so

        1 = v'Hv <= sum s p m^2 <= reach * sum s p m = -reach * g . v <= reach * decrement

    Hence there is no such v if reach * decrement < 1, once rounding error in g is allowed for.
    """
    reach = 2 * float((point.deviations @ extent).sum())
    return reach * (point.decrement + 1e-14 * reach) < 0.5


def proven_ties(pairs: Pairs, theta: Tensor) -> Tensor:
    """A matrix T such that T v = 0 for every separating v. It has no rows if the fit proves nothing.

    If sum w a = 0 over some pairs, with every w > 0, then none of them can have a positive margin unless
    another has a negative one. The fit offers w = s p on the pairs that it leaves in doubt, which nearly
    works. Regressing 1 on a with those weights corrects it exactly, to w (1 - a . delta).
    """

    def doubts(block: DesignBlock, rivals: Tensor) -> Tensor:
        p = pairs.rows.likelihood.probabilities(block.logits(theta.view(pairs.shape)))
        return p * block.weight[:, None] * (rivals & (p > _IN_DOUBT))

    def weighted_vectors() -> Iterator[Tensor]:
        for block, rivals in pairs.blocks():
            w = doubts(block, rivals)
            for chunk in w.nonzero().split(max(len(w), 1)):
                row, rival = chunk.T
                yield F.pad(pairs.vectors(block, row, rival), (0, 1), value=1) * w[row, rival, None].sqrt()

    upper = from_blocks(weighted_vectors(), pairs.rows)
    ties = upper[:-1, :-1]
    delta = torch.linalg.pinv(ties, atol=NULL, rtol=0) @ upper[:-1, -1]
    (spoilt,) = pairs.rows.add_up(
        (((pairs.margins(block, delta) > 0.5) & (doubts(block, rivals) > 0)).sum(),)
        for block, rivals in pairs.blocks()
    )
    return ties[:0] if spoilt else ties
