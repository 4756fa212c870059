package ocisim

import (
	"encoding/base64"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxMetadataBytes = 32000
	maxMetadataKeys  = 128
	maxFreeformTags  = 10
	maxDefinedTags   = 64
	maxTagBytes      = 5 * 1024
	maxNSGs          = 5
)

// denseSizes are the only sizes in which the flexible DenseIO shapes are sold, whatever range they advertise.
var denseSizes = map[string][]ShapeConfig{
	"VM.DenseIO.E4.Flex": {{OCPUs: 8, MemoryGB: 128, NVMes: 1}, {OCPUs: 16, MemoryGB: 256, NVMes: 2}, {OCPUs: 32, MemoryGB: 512, NVMes: 4}},
	"VM.DenseIO.E5.Flex": {
		{OCPUs: 8, MemoryGB: 96, NVMes: 1}, {OCPUs: 16, MemoryGB: 192, NVMes: 2}, {OCPUs: 24, MemoryGB: 288, NVMes: 3},
		{OCPUs: 32, MemoryGB: 384, NVMes: 4}, {OCPUs: 40, MemoryGB: 480, NVMes: 5}, {OCPUs: 48, MemoryGB: 576, NVMes: 6},
	},
}

var maxBurstableGB = map[string]float64{"VM.Standard3.Flex": 384, "VM.Standard.E3.Flex": 768, "VM.Standard.E4.Flex": 768}

// validate refuses a request that no amount of capacity could serve.
func (s *Sim) validate(in *instance) reply {
	for _, check := range []func(*instance) reply{
		s.checkPlace, checkSize, checkBaseline, checkPurchase, s.checkSource, s.checkVNIC, checkMetadata, checkOptions,
		checkVolumes, checkPlatform, s.checkGroup,
		func(in *instance) reply { return s.checkTags(in.FreeformTags, in.DefinedTags) },
	} {
		if r := check(in); r.refused() {
			return r
		}
	}
	return pass
}

func shapeNotFound(name string) reply {
	return refuse(http.StatusNotFound, "NotAuthorizedOrNotFound", "shape %s not found", name)
}

func notPreemptible(shape string) reply {
	return invalid("Invalid Preemptible instance shape: %s", shape)
}

func relatedNotFound(kind, id string) reply {
	return refuse(http.StatusBadRequest, "RelatedResourceNotAuthorizedOrNotFound", "The %s %s is not authorized or not found.", kind, id)
}

func (s *Sim) checkPlace(in *instance) reply {
	switch req := in.Request; {
	case in.AD == 0:
		return invalid("Invalid availabilityDomain: %q", req.AvailabilityDomain)
	case req.FaultDomain != "" && in.FaultDomain == 0:
		return invalid("Invalid faultDomain: %q", req.FaultDomain)
	case utf8.RuneCountInString(req.DisplayName) > 255:
		return invalid("displayName size must be between 1 and 255")
	case in.shape.Name == "" || !in.shape.offeredIn(in.AD):
		return shapeNotFound(req.Shape)
	}
	return checkCompartment(in.CompartmentID)
}

func checkSize(in *instance) reply {
	sh, c := in.shape, in.Request.ShapeConfig
	if !sh.Flexible || sh.OCPUOptions == nil || sh.MemoryOptions == nil {
		if c != nil && (!admits(c.OCPUs, sh.OCPUs) || !admits(c.MemoryGB, sh.MemoryGB)) {
			return invalid("Invalid ShapeConfig: shape %s is not flexible", sh.Name)
		}
		return pass
	}
	cpu, memory, ratio := sh.OCPUOptions, sh.MemoryOptions, in.MemoryGB/in.OCPUs
	switch {
	case c == nil:
		return invalid("Invalid ShapeConfig: null (Cannot launch flexible instance without ShapeConfig)")
	case c.OCPUs != 0 && c.VCPUs != 0, c.VCPUs%2 != 0:
		return invalid("Invalid ShapeConfig: give either ocpus, or vcpus as a multiple of 2")
	case in.OCPUs < cpu.Min || in.OCPUs > cpu.Max || in.OCPUs != math.Trunc(in.OCPUs):
		return invalid("Invalid OCPUs: %g. Valid range: %g - %g", in.OCPUs, cpu.Min, cpu.Max)
	case ratio < memory.MinPerOCPU || ratio > memory.MaxPerOCPU:
		return badRatio(in, memory.MinPerOCPU, memory.MaxPerOCPU)
	case in.MemoryGB < memory.Min || in.MemoryGB > memory.Max || in.MemoryGB != math.Trunc(in.MemoryGB):
		return invalid("Invalid memory in GB: %g. Valid range: %g - %g", in.MemoryGB, memory.Min, memory.Max)
	}
	sizes, dense := denseSizes[sh.Name]
	sold := slices.ContainsFunc(sizes, func(d ShapeConfig) bool {
		return d.OCPUs == in.OCPUs && d.MemoryGB == in.MemoryGB && admits(c.NVMes, d.NVMes)
	})
	if dense && !sold || !dense && c.NVMes != 0 {
		return invalid("Invalid ShapeConfig: %s does not come with %g OCPUs, %g GB and %d NVMe drives", sh.Name, in.OCPUs, in.MemoryGB, c.NVMes)
	}
	return pass
}

func badRatio(in *instance, low, high float64) reply {
	return invalid("Invalid ratio of memory in GB to OCPUs. Current ratio: %.1f. Valid ratio range: %g - %g", in.MemoryGB/in.OCPUs, low, high)
}

// extended reports whether the instance is larger than one socket.
func (in *instance) extended() bool {
	cpu, memory := in.shape.OCPUOptions, in.shape.MemoryOptions
	return cpu != nil && cpu.MaxPerSocket > 0 && in.OCPUs > cpu.MaxPerSocket ||
		memory != nil && memory.MaxPerSocket > 0 && in.MemoryGB > memory.MaxPerSocket
}

func checkBaseline(in *instance) reply {
	baseline := in.Request.baseline()
	limit, limited := maxBurstableGB[in.Shape]
	switch {
	case baseline == fullBaseline:
		return pass
	case baselineShares[baseline] == 0:
		return invalid("Invalid baselineOcpuUtilization: %s", baseline)
	case !slices.Contains(in.shape.Baselines, baseline):
		return shapeNotFound(in.Shape)
	case in.CapacityType != OnDemand:
		return invalid("A burstable instance cannot be preemptible or use a capacity reservation")
	case in.extended() || limited && in.MemoryGB > limit:
		return invalid("A burstable instance of %s cannot have %g OCPUs and %g GB", in.Shape, in.OCPUs, in.MemoryGB)
	case in.Request.LaunchOptions.NetworkType == "VFIO":
		return invalid("A burstable instance needs paravirtualized networking")
	}
	return pass
}

func checkPurchase(in *instance) reply {
	preemptible := in.Request.PreemptibleInstanceConfig
	switch {
	case in.CapacityType != OnDemand && in.extended():
		return invalid("An extended memory instance cannot be preemptible or use a capacity reservation")
	case preemptible == nil:
		return pass
	case preemptible.PreemptionAction.Type != "TERMINATE":
		return invalid("Invalid preemptionAction type: %q", preemptible.PreemptionAction.Type)
	case in.Request.reservation() != "":
		return invalid("A preemptible instance cannot use a capacity reservation")
	case !in.shape.Preemptible():
		return notPreemptible(in.Shape)
	}
	return pass
}

func (s *Sim) checkSource(in *instance) reply {
	source := in.Request.SourceDetails
	size, vpus := source.BootVolumeSizeInGBs, source.BootVolumeVpusPerGB
	switch {
	case source.SourceType != "image" || source.ImageID == "":
		return invalid("sourceDetails must name an image")
	case in.image.ID == "":
		return notFound()
	case !in.image.fits(in.shape):
		return invalid("Shape %s is not valid for image %s.", in.Shape, in.ImageID)
	case size != nil && (*size < 50 || *size > 32768 || *size*1024 < in.image.SizeMB):
		return invalid("Requested volume size %dGB is not in the allowed range. Boot volume should be greater than or equal to 50GB and the image, and less than or equal to 32,768GB.", *size)
	case vpus != nil && (*vpus < 10 || *vpus > 120 || *vpus%10 != 0):
		return invalid("Invalid bootVolumeVpusPerGB: %d", *vpus)
	case source.KMSKeyID != "" && !strings.HasPrefix(source.KMSKeyID, "ocid1.key."):
		return relatedNotFound("key", source.KMSKeyID)
	}
	return pass
}

func (s *Sim) checkVNIC(in *instance) reply {
	vnic := in.Request.CreateVnicDetails
	subnet := s.subnet(vnic.SubnetID)
	switch {
	case vnic.SubnetID == "":
		return refuse(http.StatusBadRequest, "MissingParameter", "createVnicDetails.subnetId is required")
	case subnet == nil:
		return notFound()
	case vnic.AssignPublicIP != nil && *vnic.AssignPublicIP && !subnet.Public:
		return invalid("Public IP addresses are prohibited in this subnet %s", subnet.ID)
	case vnic.AssignIPv6IP && subnet.IPv6CIDR == "":
		return invalid("IPv6 is not enabled in subnet %s", subnet.ID)
	case len(vnic.NSGIDs) > maxNSGs:
		return invalid("createVnicDetails.nsgIds size must be between 0 and %d", maxNSGs)
	}
	for _, id := range vnic.NSGIDs {
		if nsg, found := s.nsg(id); !found || nsg.VCNID != subnet.VCNID {
			return relatedNotFound("network security group", id)
		}
	}
	return s.checkTags(vnic.FreeformTags, vnic.DefinedTags)
}

func checkMetadata(in *instance) reply {
	size := 0
	for k, v := range in.Metadata {
		size += len(k) + len(v)
	}
	for k, v := range in.Request.ExtendedMetadata {
		size += len(k) + len(v)
	}
	if size > maxMetadataBytes {
		return invalid("Metadata size is %d bytes and cannot be larger than %d bytes", size, maxMetadataBytes)
	}
	if len(in.Metadata)+len(in.Request.ExtendedMetadata) > maxMetadataKeys {
		return invalid("Metadata cannot have more than %d keys", maxMetadataKeys)
	}
	if _, err := base64.StdEncoding.DecodeString(in.Metadata["user_data"]); err != nil {
		return invalid("user_data must be base64-encoded")
	}
	return pass
}

func checkOptions(in *instance) reply {
	type choice struct {
		field, value string
		allowed      []string
	}
	options := in.Request.LaunchOptions
	volumeTypes := []string{"", "ISCSI", "SCSI", "IDE", "VFIO", "PARAVIRTUALIZED", "NVME"}
	choices := []choice{
		{"bootVolumeType", options.BootVolumeType, volumeTypes},
		{"remoteDataVolumeType", options.RemoteDataVolumeType, volumeTypes},
		{"firmware", options.Firmware, []string{"", "BIOS", "UEFI_64"}},
		{"networkType", options.NetworkType, []string{"", "E1000", "VFIO", "PARAVIRTUALIZED", "ACCELERATEDPV"}},
		{"recoveryAction", in.Request.AvailabilityConfig.RecoveryAction, []string{"", "RESTORE_INSTANCE", "STOP_INSTANCE"}},
	}
	for _, plugin := range in.Request.AgentConfig.PluginsConfig {
		choices = append(choices, choice{"desiredState", plugin.DesiredState, []string{"ENABLED", "DISABLED"}})
	}
	for _, c := range choices {
		if !slices.Contains(c.allowed, c.value) {
			return invalid("Invalid %s: %q", c.field, c.value)
		}
	}
	return pass
}

// tagKey is printable ASCII without space and period.
var tagKey = regexp.MustCompile(`^[!-\-/-~]{1,100}$`)

func (s *Sim) checkTags(freeform map[string]string, defined DefinedTags) reply {
	count, size := 0, 0
	sets := []map[string]string{freeform}
	for namespace, tags := range defined {
		for key := range tags {
			if !slices.Contains(s.tagNamespaces[strings.ToLower(namespace)], strings.ToLower(key)) {
				return relatedNotFound("tag", namespace+"."+key)
			}
		}
		count += len(tags)
		sets = append(sets, tags)
	}
	for _, tags := range sets {
		for key, value := range tags {
			if !tagKey.MatchString(key) || utf8.RuneCountInString(value) > 256 {
				return invalid("Invalid tags: the key or the value of %q is not allowed", key)
			}
			size += len(key) + len(value)
		}
	}
	if len(freeform) > maxFreeformTags || count > maxDefinedTags || size > maxTagBytes {
		return invalid("Invalid tags: a resource takes %d free-form and %d defined tags of %d bytes together", maxFreeformTags, maxDefinedTags, maxTagBytes)
	}
	return pass
}

// AddTagNamespace makes defined tags with these keys usable.
func (s *Sim) AddTagNamespace(namespace string, keys ...string) {
	defer s.lock()()
	namespace = strings.ToLower(namespace)
	for _, key := range keys {
		s.tagNamespaces[namespace] = append(s.tagNamespaces[namespace], strings.ToLower(key))
	}
}
