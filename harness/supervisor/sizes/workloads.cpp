#include "harness/supervisor/sizes/workloads.h"

#include "harness/model/text/numbers.h"
#include "harness/model/text/text_file.h"
#include "impl/core/named.h"
#include "suites/embedded.h"

namespace jagbench {

const std::vector<Workload>& workloads() {
  const char* const azure =
      "Microsoft's Azure LLM inference traces (Patel et al., 2024), CC BY 4.0";
  const char* const graphcore = "Graphcore's packed BERT histograms (arXiv 2107.02027), MIT";
  const char* const torchvision = "torchvision's model definitions";
  const char* const coco = "COCO val2014 (COCO Consortium), CC BY 4.0";
  const char* const proteins = "The TU benchmark PROTEINS, as prepared for DGCNN (Zhang)";
  const char* const treebank = "Universal Dependencies English Web Treebank, CC BY-SA 4.0";
  static const std::vector<Workload> all{
      {"amazon-video", "items a user",
       "McAuley's Amazon reviews, as prepared for SASRec (Kang and McAuley, 2018)"},
      {"azure-code", "prompt tokens", azure},
      {"azure-conv", "prompt tokens", azure},
      {"coco-images", "pixels", coco, true},
      {"coco-images-32", "pixels", coco, true},
      {"cora-degree", "neighbours a node",
       "Cora, as prepared for Planetoid (Yang, Cohen and Salakhutdinov, 2016)"},
      {"librispeech", "10 ms frames", "LibriSpeech (Panayotov et al., 2015), CC BY 4.0"},
      {"mooncake-conv", "prompt tokens", "The Mooncake project's FAST'25 trace, Apache-2.0"},
      {"proteins-nodes", "nodes a graph", proteins},
      {"proteins-nodes-256", "nodes a graph", proteins},
      {"resnet50-params", "elements a parameter", torchvision},
      {"squad-bert", "BERT tokens", graphcore},
      {"ud-ewt", "words a sentence", treebank},
      {"ud-ewt-256", "words a sentence", treebank},
      {"vit-b16-params", "elements a parameter", torchvision},
      {"wikipedia-bert", "BERT tokens", graphcore},
      {"wikipedia-bert-32", "BERT tokens", graphcore},
  };
  return all;
}

SizeFile sizes_of(const Workload& workload) {
  const auto lines = split(get_named(embedded_workloads(), workload.name, "workload").text, '\n');
  SizeFile sizes;
  // Under a header, each line is "length,count" or "height,width,count".
  for (size_t line = 1; line < lines.size(); ++line) {
    if (lines[line].empty()) continue;
    const auto fields = split(lines[line], ',');
    const auto field = [&](size_t index) { return parse_whole(fields[index], 0, INT32_MAX); };
    const auto count = static_cast<size_t>(field(fields.size() - 1));
    sizes.lengths.insert(sizes.lengths.end(), count, field(0));
    if (workload.images) sizes.widths.insert(sizes.widths.end(), count, field(1));
  }
  return sizes;
}

}  // namespace jagbench
