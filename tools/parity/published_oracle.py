"""Prints as JSON what the reference libraries make of published files, for published_test.

usage: published_oracle.py tokens BERT_VOCABULARY | bert FOLDER | dinov2 FOLDER IMAGE | siglip2 FOLDER IMAGE
"""

import gzip
import json
import random
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

WORDS = (  # noqa: SIM905
    "forklift Hard HAT it's they'll e-mail 3.14 2026 $5 (a) x_y naïve Straße ÅNGSTRÖM İstanbul ΟΔΟΣ γάτα кошка ЁЖ "
    "猫 安全帽 フォークリフト ねこ 고양이 قطة חתול बिल्ली แมว mèo კატა ድመት 🐱 "
    "👷‍♀️ ﬁne ＡＢＣ ｶﾞ “quoted” ½ ² e\u0301 … — ¿qué?"
).split()
SCRIPTS = [(0x61, 26), (0xE0, 23), (0x391, 17), (0x410, 64), (0x627, 20), (0x905, 50), (0x3041, 80), (0x4E00, 9000)]


def mixed_texts() -> list[str]:
    draw = random.Random(0)

    def word() -> str:
        first, count = draw.choice(SCRIPTS)
        made_up = "".join(chr(first + draw.randrange(count)) for _ in range(draw.randint(1, 6)))
        return draw.choice([draw.choice(WORDS), made_up]) + draw.choice([" ", " ", "", ", ", "\t", "\u3000", "  "])

    return ["".join(word() for _ in range(draw.randint(1, 6))) for _ in range(1000)]


def tokens(bert_vocabulary: str) -> dict[str, Any]:
    from libreyolo.models.clip import tokenizer as clip

    from libreyolo.models.siglip2 import tokenizer as siglip

    texts, pairs, pieces = mixed_texts(), clip.SimpleTokenizer(), siglip.SigLIP2Tokenizer()
    merges = gzip.decompress(Path(clip.__file__).with_name("bpe_simple_vocab_16e6.txt.gz").read_bytes())
    Path("merges.txt").write_bytes(merges)
    marks = {"<start_of_text>": "<|startoftext|>", "<end_of_text>": "<|endoftext|>"}
    owl = transformers.CLIPTokenizer(
        {marks.get(key, key): i for key, i in pairs.encoder.items()}, list(pairs.bpe_ranks)
    )
    bert = transformers.BertTokenizer({key: i for i, key in enumerate(Path(bert_vocabulary).read_text().split("\n"))})
    # As Python LibreYOLO does before these two, which alone would not give a word's last sigma its own form.
    lowered = [text.lower() for text in texts]
    return {
        "texts": texts,
        "sentence_pieces": siglip.default_spm_path(),
        "owlv2": owl(lowered)["input_ids"],
        "grounding_dino": bert(lowered)["input_ids"],
        "ov_deim": [[pairs.sot_token_id, *pairs.encode(text), pairs.eot_token_id] for text in texts],
        "siglip2": [[*pieces.encode(text), pieces.eot_token_id] for text in texts],
    }


def bert(folder: str) -> dict[str, Any]:
    ids = transformers.AutoTokenizer.from_pretrained(folder)("a forklift. a hard hat. 猫.", return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(folder)(**ids).last_hidden_state
    return {"ids": ids["input_ids"][0].tolist(), "values": states.flatten().tolist()}


def dinov2(folder: str, image: str) -> dict[str, Any]:
    pixels = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")(
        Image.open(image), return_tensors="pt"
    )
    vector = transformers.AutoModel.from_pretrained(folder)(**pixels).pooler_output[0]
    return {"image": (vector / vector.norm()).tolist()}


def siglip2(folder: str, image: str) -> dict[str, Any]:
    from libreyolo.models.siglip2.tokenizer import SigLIP2Tokenizer

    pixels = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")(
        Image.open(image), return_tensors="pt"
    )
    names = ["cup of coffee", "чашка чая", "咖啡"]
    ids = SigLIP2Tokenizer()([f"a photo of a {name}." for name in names])
    found = transformers.AutoModel.from_pretrained(folder)(input_ids=ids, **pixels)
    return {
        "names": names,
        "image": found.image_embeds[0].tolist(),
        "text": found.text_embeds[2].tolist(),
        "probabilities": found.logits_per_image[0].softmax(0).tolist(),
    }


if __name__ == "__main__":
    with torch.no_grad():
        print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
