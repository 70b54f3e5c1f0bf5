from nbext.magics.dedup import load_ipython_extension as load_ipython_extension
from nbext.view.offline import save_html as save_html
from nbext.view.outputs import show as show
