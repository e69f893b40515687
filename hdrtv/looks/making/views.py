"""A view of an OpenColorIO config, as a function of scene light."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from hdrtv.color.gamut import rgb_to_xyz
from hdrtv.color.spec import HLG_DISPLAY_NITS, Primaries
from hdrtv.color.transfer import hlg_to_nits, linear_to_bt1886, nits_to_pq
from hdrtv.errors import HdrtvError, InputError, SettingError, install_hint
from hdrtv.looks.luts import LutCoding

if TYPE_CHECKING:
    from PyOpenColorIO import Config

_SCENE = "scene_linear"
_DISPLAY_XYZ = "cie_xyz_d65_interchange"
_XYZ_NITS = 100


def view_of(config_name: str, name: str, hdr: LutCoding | None) -> Callable[[np.ndarray], np.ndarray]:
    """Make a function from the config's linear scene light to BT.709 R'G'B', or with `hdr` to PQ BT.2020.

    `name` is DISPLAY/VIEW, or a view's name alone. Where the config can say what light a display gives, any display
    will do. Otherwise its codes are taken as they are.
    """
    if find_spec("PyOpenColorIO") is None:
        raise HdrtvError(f"--ocio needs OpenColorIO; {install_hint('ocio')}")
    import PyOpenColorIO as ocio

    try:
        config = ocio.Config.CreateFromFile(config_name)
        display, view = _find(config, config_name, name)
        space = config.getDisplayViewColorSpaceName(display, view)
        space = config.getColorSpace(display if space == "<USE_DISPLAY_NAME>" else space)
        steps = [ocio.DisplayViewTransform(_SCENE, display, view)]
        gives_light = config.hasRole(_DISPLAY_XYZ) and space.getReferenceSpaceType() == ocio.REFERENCE_SPACE_DISPLAY
        steps += [ocio.ColorSpaceTransform(space.getName(), _DISPLAY_XYZ)] if gives_light else []
        processor = config.getProcessor(ocio.GroupTransform(steps)).getDefaultCPUProcessor()
    except (ocio.Exception, ocio.ExceptionMissingFile) as error:
        raise InputError(f"{config_name} cannot be used: {' '.join(str(error).split())}") from error

    def rendered(scene: np.ndarray) -> np.ndarray:
        processor.applyRGB(pixels := np.array(scene, np.float32, order="C"))
        values = np.nan_to_num(pixels).astype(float)
        if gives_light:
            light = values @ np.linalg.inv(rgb_to_xyz(Primaries.BT2020 if hdr else Primaries.BT709)).T
            return nits_to_pq(_XYZ_NITS * light) if hdr else linear_to_bt1886(light)
        is_hlg = hdr and hdr.transfer == "hlg"
        return nits_to_pq(hlg_to_nits(values.clip(0, 1), HLG_DISPLAY_NITS)) if is_hlg else values.clip(0, 1)

    return rendered


def _find(config: "Config", config_name: str, name: str) -> tuple[str, str]:
    def folded(text: str) -> str:
        return "".join(text.casefold().split())

    views = [(display, view) for display in config.getDisplays() for view in config.getViews(display)]
    found = [pair for pair in views if folded(name) in (folded("/".join(pair)), folded(pair[1]))]
    if len(found) != 1:
        listed = "; ".join(map("/".join, found or views))
        raise SettingError(
            f"{config_name} has {'several views' if found else 'no view'} {name!r}; give one of: {listed}"
        )
    return found[0]
