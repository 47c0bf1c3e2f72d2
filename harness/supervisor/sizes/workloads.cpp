#include "harness/supervisor/sizes/workloads.h"

#include <sstream>
#include "harness/supervisor/sizes/plain_sizes.h"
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
      {"chat-sft", "tokens", "OpenChat V1's lengths, from the Multipack sampler's test data, MIT"},
      {"coco-images", "pixels", coco},
      {"coco-images-32", "pixels", coco},
      {"cora-degree", "neighbours a node",
       "Cora, as prepared for Planetoid (Yang, Cohen and Salakhutdinov, 2016)"},
      {"librispeech", "10 ms frames", "LibriSpeech (Panayotov et al., 2015), CC BY 4.0"},
      {"moe-experts", "tokens an expert", "DeepSeek's ESFT (arXiv 2407.01906), MIT"},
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

BatchSizes sizes_of(const Workload& workload) {
  std::istringstream text(
      std::string(get_named(embedded_workloads(), workload.name, "workload").text));
  return parse_plain_sizes(text, /*counted=*/true).value().sizes;
}

}  // namespace jagbench
